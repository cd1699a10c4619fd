// What each click and each form does. The markup says which, in data attributes.

import { act, clearToast, isActing, settled } from "./actions.js";
import "./assistant.js";
import "./keys.js";
import { check, filter, stopTyping } from "./live.js";
import "./mapping.js";
import { arrived, byId, focusStart, go, here, refresh, report, resolve, worklistPath } from "./page.js";
import { closePanel, openPanel } from "./panel.js";
import "./requests.js";
import "./retrieval.js";
import { call, embedded, post, remember, said, signedIn, startPath } from "./session.js";
import "./setup.js";

const FILE_KEPT_MS = 10 * 60 * 1000;
const DOUBLE_CLICK_MS = 700;
const DOUBLE_CLICK_PX = 5;

/** A new tab cannot send the frame's token, so the frame fetches the file and hands the tab a copy. */
async function openFile(link) {
  const url = resolve(link.getAttribute("href"));
  try {
    const response = await call(url.pathname + url.search);
    if (!response.ok) throw new Error(String(response.status));
    const copy = document.createElement("a");
    const address = URL.createObjectURL(await response.blob());
    const name = /filename="(.+)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1];
    Object.assign(copy, { href: address + url.hash, target: "_blank" }, name && { download: name });
    copy.click();
    setTimeout(() => URL.revokeObjectURL(address), FILE_KEPT_MS);
  } catch {
    link.after(said("no-file"));
  }
}

async function copy(button) {
  const text = button.form.elements.text;
  text.select();
  // The clipboard API is withheld from a frame unless the EHR grants it.
  if (!document.execCommand("copy")) await navigator.clipboard.writeText(text.value);
  button.form.querySelector("[data-copied]").replaceChildren(said("copied"));
  button.focus();
}

function fill(button) {
  for (const [name, value] of Object.entries(JSON.parse(button.dataset.fill))) {
    const field = button.form.elements[name];
    field.value = value;
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

const COMMANDS = {
  copy,
  fill,
  close: (button) => (button.closest("#panel") ? closePanel() : button.closest("dialog").close()),
  dismiss: clearToast,
  keys: () => byId("keys").showModal(),
  print: () => print(),
  refresh: () => refresh().then(focusStart, () => report(said("offline"))),
  signout: () => post("/signout", {}, { redirect: "manual" }).then(() => location.assign("/signin"), () => report(said("offline"))),
};

async function follow(link, event) {
  const address = link.getAttribute("href");
  if (address.startsWith("mailto:")) {
    const text = link.closest("form")?.elements.text.value.replaceAll("\n", "\r\n");
    if (text) link.href = `${link.dataset.mailto}&body=${encodeURIComponent(text)}`;
    return;
  }
  const elsewhere = !/^[/?#]/.test(address) || link.matches("[data-native]");
  if (elsewhere || (!embedded && (link.target || event.ctrlKey || event.metaKey || event.shiftKey))) return;
  event.preventDefault();
  if (link.target) return openFile(link);
  if (address.startsWith("#")) return byId(address.slice(1))?.focus();
  stopTyping();
  const waited = isActing();
  await settled();
  // A refused action stays in sight: going on would look as if it had been saved.
  if (waited && byId("feedback").firstChild) return;
  go(link.matches("[data-worklist]") ? worklistPath() : address, { keep: link.matches("[data-stay]") });
}

// By the second click of a double click the page has changed, and another prior's button is under the pointer.
let clicked;
document.addEventListener(
  "click",
  (event) => {
    if (!event.detail) return; // a key, not a pointer
    const { target, clientX: x, clientY: y, timeStamp: at } = event;
    const again = clicked && at - clicked.at < DOUBLE_CLICK_MS && Math.hypot(x - clicked.x, y - clicked.y) < DOUBLE_CLICK_PX;
    const repeated = event.detail > 1 || (again && !clicked.target.isConnected);
    if (repeated && target.closest("button, a[href]")) {
      event.preventDefault();
      event.stopPropagation();
    } else clicked = { target, x, y, at };
  },
  true,
);

document.addEventListener("click", (event) => {
  const control = event.target.closest("a[href], button[type=button][data-post], [data-panel], [data-command]");
  if (!control) return;
  const { command, panel } = control.dataset;
  if (command) COMMANDS[command](control);
  else if (panel) openPanel(panel, control.closest(".item") ?? byId(control.dataset.of));
  else if (control.matches("a")) follow(control, event);
  else act(control);
});

const search = (form) => go(`${form.getAttribute("action")}?${new URLSearchParams(new FormData(form))}`);

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method === "post" && !form.dataset.post) return;
  event.preventDefault();
  if (form.dataset.post) act(form, event.submitter);
  else (({ filters: filter, bench: check })[form.id] ?? search)(form);
});

// Only "the same as a study we hold" names a study, and one that does not fit has to be confirmed.
document.addEventListener("change", ({ target }) => {
  const study = ["outcome", "study"].includes(target.name) && target.form.elements.study;
  if (!study) return;
  study.closest("label").hidden = study.disabled = target.form.elements.outcome.value !== "same-as";
  const differs = study.disabled ? "" : (study.selectedOptions[0]?.dataset.differs ?? "");
  byId("unlike").hidden = !differs;
  byId("unlike").querySelector("[data-what]").textContent = differs;
  Object.assign(byId("unlike").control, { disabled: !differs, checked: false });
});

addEventListener("popstate", () => embedded || go(location.pathname + location.search, { push: false }));

if (!embedded) {
  if (byId("main").dataset.signedIn) remember(here());
  arrived();
  document.querySelector("[data-start]")?.focus({ preventScroll: true });
} else if (signedIn) {
  remember(startPath);
  go(startPath);
} else {
  byId("main").replaceChildren(said("signed-out"));
}
