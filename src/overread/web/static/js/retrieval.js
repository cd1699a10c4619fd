// The progress of a retrieval on its prior's card.

import { byId, showProgress } from "./page.js";
import { call } from "./session.js";

const POLL_MS = 500;
let timer;

function show(part, { done, total, cause }) {
  showProgress(part.querySelector("progress"), done, total);
  part.querySelector("[data-count]").textContent = total ? `${done} / ${total}` : "";
  part.querySelector("[data-waits]").hidden = !cause;
  part.querySelector("[data-cause]").textContent = cause;
}

async function follow() {
  clearTimeout(timer);
  const parts = [...document.querySelectorAll("[data-retrieving]")];
  if (!parts.length) return;
  // Its end is no change by somebody else, so the page may renew itself then.
  byId("main").dataset.pending ??= "retrieving";
  try {
    const { retrievals } = document.hidden ? { retrievals: [] } : await (await call(parts[0].dataset.url)).json();
    for (const one of retrievals) parts.filter((part) => part.dataset.retrieving === one.study).forEach((part) => show(part, one));
  } catch {
    // The page's own watch says when the service is away.
  }
  if (parts[0].isConnected) timer = setTimeout(follow, POLL_MS);
}

document.addEventListener("page-shown", follow);
