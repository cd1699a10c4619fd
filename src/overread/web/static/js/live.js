// Pages that follow the service: the worklist, a case under review, and the workbench as one types.

import { isActing } from "./actions.js";
import { byId, here, isLoading, patch, refresh, report } from "./page.js";
import { select, selection } from "./reading.js";
import { AS_HTML, call, fragment, post, said, sleep } from "./session.js";

const WATCH_MS = 3000;
const UNDER_REVIEW_MS = 500;
const TYPING_MS = 250;
const BEFORE_JUDGE_MS = 700;
let timer;

async function look() {
  const [main, page] = [byId("main"), here()];
  if (!main.dataset.watch || document.hidden) return;
  try {
    const response = await call(main.dataset.watch);
    if (!response.ok) throw new Error(String(response.status));
    const moved = (await response.text()) !== main.dataset.revision;
    byId("stale").hidden = true;
    if (!moved || !main.isConnected || here() !== page || isLoading() || isActing()) return;
    if (!main.dataset.case) await patch();
    // A case that somebody else has changed never moves under the reader's hands.
    else if (!main.dataset.pending) byId("moved").hidden = false;
    else if (!document.querySelector("dialog[open]")) await refresh();
  } catch {
    if (main.isConnected) byId("stale").hidden = false;
  }
}

function watch() {
  clearTimeout(timer);
  timer = setTimeout(() => look().finally(watch), byId("main").dataset.pending === "queued" ? UNDER_REVIEW_MS : WATCH_MS);
}

export function filter(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  if (form.isConnected) patch(`/?${query}`).catch(() => report(said("offline")));
}

let checking;
let judging = Promise.resolve();

/** Show one answer of the workbench, unless the text has changed since. True if the judge's is yet to come. */
async function show(results, answer, signal) {
  const content = await answer().catch(() => [said("offline")]);
  if (signal.aborted) return false;
  const [chosen, focused] = [selection(), results.contains(document.activeElement) && document.activeElement.closest("[id]").id];
  results.replaceChildren(...content);
  if (byId(chosen)) select(chosen);
  byId(focused)?.focus({ preventScroll: true });
  results.ariaBusy = null;
  byId("verdict").textContent = results.querySelector(".standing")?.textContent ?? "";
  return Boolean(byId("judge-follows"));
}

export async function check(form) {
  checking?.abort();
  const { signal } = (checking = new AbortController());
  const [results, pasted] = [byId("results"), Object.fromEntries(new FormData(form))];
  if (!form.isConnected) return;
  const ask = (query, options) => post(`/workbench/checks${query}`, pasted, { headers: AS_HTML, ...options }).then(fragment);
  results.ariaBusy = "true";
  let follows = await show(results, async () => (pasted.document.trim() ? ask("", { signal }) : [said("bench-empty")]), signal);
  while (follows) {
    // The server cannot be stopped in the middle of a text, so it gets the next one only when it has answered.
    await Promise.all([judging, sleep(BEFORE_JUDGE_MS)]);
    if (signal.aborted || !form.isConnected) return;
    follows = await (judging = show(results, () => ask("?judge=true"), signal));
  }
}

let typing;

document.addEventListener("input", ({ target: { form } }) => {
  const react = { filters: filter, bench: check }[form?.id];
  if (!react) return;
  clearTimeout(typing);
  typing = setTimeout(() => react(form), TYPING_MS);
});
document.addEventListener("page-shown", () => {
  watch();
  if (byId("bench")) check(byId("bench"));
});
export const stopTyping = () => clearTimeout(typing);
