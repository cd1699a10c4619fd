// The panel that opens over a case, for evidence and for forms. Whatever is typed in it outlives it.

import { byId } from "./page.js";
import { AS_HTML, call, fragment, said } from "./session.js";

const panel = byId("panel");
const drafts = new Map();
let address = null;
let opener = null;
let opens = 0;

export const panelAddress = () => (panel.open ? address : null);
/** The card that the panel was opened from. */
export const panelCard = () => opener;
const draftKey = (field) => `${field.form.dataset.post} ${field.form.dataset.body} ${field.form.dataset.draft} ${field.name}`;

async function fetched(url) {
  try {
    return await fragment(await call(url, { headers: AS_HTML }));
  } catch {
    return [said("offline")];
  }
}

/** In an EHR's frame there is no cookie, so a picture too is fetched with the launch's token. */
async function showScans() {
  for (const picture of panel.querySelectorAll("img[data-source]")) {
    const response = picture.isConnected && (await call(picture.dataset.source).catch(() => null));
    if (!response?.ok) continue;
    picture.src = URL.createObjectURL(await response.blob());
    picture.onload = () => URL.revokeObjectURL(picture.src);
  }
}

export async function openPanel(url, card) {
  const [mine, wasOpen] = [++opens, panel.open];
  const content = await fetched(url);
  if (mine !== opens || (wasOpen && !panel.open)) return;
  if (!panel.open) opener = card;
  address = url;
  panel.replaceChildren(...content);
  if (!panel.querySelector("#panel-title")) {
    const frame = said("failed-panel");
    frame.querySelector(".panel-body").append(...content);
    panel.replaceChildren(frame);
  }
  for (const field of panel.querySelectorAll("textarea, select, input[type=text], input[type=radio]")) {
    const draft = drafts.get(draftKey(field));
    if (draft === undefined) continue;
    if (field.type !== "radio") field.value = draft;
    else if (field.value === draft) field.click();
    if (field.matches("select")) field.dispatchEvent(new Event("change", { bubbles: true }));
  }
  showScans();
  if (!panel.open) panel.showModal();
  panel.scrollTop = 0;
  (panel.querySelector("[data-first]") ?? byId("panel-title")).focus({ preventScroll: true });
  for (const text of panel.querySelectorAll(".bounded")) {
    const mark = text.querySelector("mark");
    if (mark) text.scrollTop = mark.offsetTop - text.clientHeight / 3;
  }
}

export function closePanel() {
  opens += 1;
  panel.close();
}

export function forgetDrafts(form) {
  for (const field of form.querySelectorAll("[name]")) drafts.delete(draftKey(field));
}

panel.addEventListener("input", ({ target }) => drafts.set(draftKey(target), target.value));
panel.addEventListener("close", () => {
  if (panel.open) return;
  panel.replaceChildren();
  if (document.activeElement === document.body) (byId(opener?.id) ?? byId("main")).focus({ preventScroll: true });
});
document.addEventListener("page-left", closePanel);

// The heavy parts of a panel load when they are unfolded.
panel.addEventListener(
  "toggle",
  async ({ target }) => {
    if (!target.open || !target.dataset.load) return;
    target.lastElementChild.replaceChildren(...(await fetched(target.dataset.load)));
  },
  true,
);
