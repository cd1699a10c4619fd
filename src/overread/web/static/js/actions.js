// A Collector's actions. A button or a form names an API route and a body; the page supplies the record
// that the person last saw, so the API can refuse an action on a case that has moved.

import { byId, focusStart, go, here, refresh, report } from "./page.js";
import { closePanel, forgetDrafts, openPanel, panelAddress, panelCard } from "./panel.js";
import { AS_HTML, answerOf, call, fragment, post, refusal, said, sleep } from "./session.js";

const POLL_MS = 400;
let running = null;

/** Resolves once the action under way has been answered, so that "next case" never outruns a decision. */
export const settled = () => running ?? Promise.resolve();
export const isActing = () => running !== null;
export const clearToast = () => byId("toast").replaceChildren();

function bodyOf(source, button, seen) {
  const given = { ...JSON.parse(source.dataset.body ?? "{}"), ...JSON.parse(button?.dataset.body ?? "{}") };
  if (seen) given.seen = seen;
  const fields = source.matches("form") ? new FormData(source) : new FormData();
  if (source.enctype === "multipart/form-data") {
    for (const [name, value] of Object.entries(given)) fields.set(name, value);
    if (!fields.get("file")?.name) fields.delete("file");
    return fields;
  }
  for (const [name, value] of fields) {
    if (name.endsWith("[]")) (given[name.slice(0, -2)] ??= []).push(value);
    else if (value && name !== button?.dataset.without) given[name] = value;
  }
  return given;
}

export function toast(text, undo) {
  const message = said("done");
  message.querySelector("span").textContent = text;
  const button = message.querySelector("#undo");
  if (undo) Object.assign(button.dataset, undo);
  else button.remove();
  byId("toast").replaceChildren(message);
}

/** A re-judge can take minutes, so it runs as a job whose searches are shown as they are made. */
async function follow(job, form) {
  const progress = form.querySelector("[data-progress]");
  progress.replaceChildren(said("judging"));
  try {
    for (let wait = POLL_MS / 4; ; wait = POLL_MS) {
      await sleep(wait);
      const polled = await answerOf(await call(job.url));
      if (!polled.ok) return polled;
      const { state, status, problem, steps, seconds } = polled.answer;
      if (state !== "running") return { ok: state === "done", status, answer: problem ?? polled.answer };
      progress.querySelector("[data-seconds]").textContent = Math.round(seconds);
      const list = progress.querySelector("ol");
      for (const step of steps.slice(list.children.length)) {
        const line = list.appendChild(said("search"));
        line.querySelector("q").textContent = step.query;
      }
    }
  } finally {
    progress.replaceChildren();
  }
}

async function explain({ status, answer }, source, seen) {
  if (status === 409 && seen && byId("main").dataset.case) {
    // The page first: whatever it then shows, the explanation covers at least as much.
    await refresh();
    return fragment(await call(`${source.dataset.case ?? byId("main").dataset.case}/conflict?seen=${seen}`, { headers: AS_HTML }));
  }
  if (status === 401) return [said("signed-out")];
  const message = refusal(status >= 500 && !answer.wording ? "unsure" : "refused", answer);
  if (status < 500 && source.dataset.refused) message.querySelector("b").textContent = source.dataset.refused;
  source.elements?.[answer.field]?.focus();
  return [message];
}

function refocus(card) {
  const now = byId(card.id);
  const leftTheTop = card.matches(".urgent") && !now?.matches(".urgent");
  if (now && !now.closest("details:not([open])") && !leftTheTop) now.focus();
  else focusStart();
}

async function perform(source, button) {
  const { post: url, done, then } = { ...source.dataset, ...button?.dataset };
  const [page, panel] = [here(), panelAddress()];
  const seen = source.dataset.seen ?? byId("main").dataset.head;
  const card = panel ? panelCard() : (source.closest(".item") ?? byId(source.dataset.card));
  const slow = Boolean(source.querySelector("[data-progress]"));
  const tell = (nodes) => {
    const own = source.isConnected && source.closest("dialog")?.querySelector(".feedback");
    if (!own) return report(...nodes);
    own.replaceChildren(...nodes);
    own.scrollIntoView({ block: "nearest" });
  };
  let result;
  try {
    const headers = slow ? { Prefer: "respond-async" } : {};
    result = await answerOf(await post(url, bodyOf(source, button, seen), { headers }));
    if (slow && result.status === 202) result = await follow(result.answer, source);
    if (result.ok) {
      forgetDrafts(source);
      source.dispatchEvent(new Event("saved", { bubbles: true }));
    }
    if (here() !== page) return result.ok || report(said("left-behind"));
    clearToast();
    if (!result.ok) return tell(await explain(result, source, seen));
    if ("opensCase" in source.dataset) return await go(`/cases/${result.answer.id}`);
    await refresh();
  } catch {
    return tell([said(result?.ok ? "saved-unseen" : "unsure")]);
  }
  if (panel && panelAddress() === panel && then) return openPanel(then);
  if (panel && panelAddress() === panel) closePanel();
  // Undo may bring back a card that was gone.
  const about = card ?? byId(source.dataset.card);
  if (about && !panelAddress()) refocus(about);
  else if (document.activeElement === document.body) focusStart();
  const { last_action: records, head, id } = result.answer;
  const undoable = records?.length && source.id !== "undo";
  const way = undoable && { post: `/api/cases/${id}/take-back`, body: JSON.stringify({ records }), seen: head, card: card?.id ?? "" };
  if (done) toast(done, way);
}

export async function act(source, button) {
  if (running || source.ariaBusy === "true") return;
  source.ariaBusy = "true";
  const action = perform(source, button).finally(() => {
    source.ariaBusy = null;
    if (running === action) running = null;
  });
  if (!source.querySelector("[data-progress]")) running = action;
  await action;
}

document.addEventListener("page-left", clearToast);
