// The assistant's conversation. It lives in this tab's memory alone, and each case has its own.

import { forgetDrafts } from "./panel.js";
import { AS_HTML, parsed, post, said } from "./session.js";

const threads = new Map();
const waiting = new Set();
const threadAt = (address) => threads.get(address) ?? threads.set(address, []).get(address);
/** The panel may have been closed and opened again since the question was asked. */
const shownAt = (address) => document.querySelector(`assistant-thread[data-address="${CSS.escape(address)}"]`);

function show(address) {
  const thread = shownAt(address);
  if (!thread) return;
  // Only what is new, or a screen reader would read the whole conversation again.
  thread.append(...threadAt(address).filter((exchange) => exchange.parentElement !== thread));
  const form = thread.parentElement.querySelector("#assistant");
  form.ariaBusy = waiting.has(address) ? "true" : null;
  form.querySelector("[data-waiting]").replaceChildren(waiting.has(address) ? form.querySelector("template").content.cloneNode(true) : "");
}

customElements.define(
  "assistant-thread",
  class extends HTMLElement {
    connectedCallback() {
      show(this.dataset.address);
      // Once the panel has put the drafts back: a note that will be sent is never out of sight.
      queueMicrotask(() => {
        const { note } = document.getElementById("assistant").elements;
        note.closest("details").open = Boolean(note.value);
        this.lastElementChild?.scrollIntoView();
      });
    }
  },
);

async function answerTo(address, body) {
  try {
    const response = await post(address, body, { headers: AS_HTML });
    if (response.status === 401) return { failure: said("signed-out") };
    const page = await parsed(response);
    return response.ok ? { exchange: page.querySelector(".exchange") } : { failure: page.querySelector("[data-failure]") ?? said("offline") };
  } catch {
    return { failure: said("offline") };
  }
}

async function ask(form) {
  const address = form.dataset.draft;
  if (waiting.has(address)) return;
  const typed = Object.fromEntries(new FormData(form));
  const earlier = threadAt(address).slice(-shownAt(address).dataset.kept).map(({ dataset: { question, answer } }) => ({ question, answer }));
  waiting.add(address);
  show(address);
  const { exchange, failure } = await answerTo(address, { ...typed, earlier });
  waiting.delete(address);
  if (exchange) threadAt(address).push(exchange);
  show(address);
  const body = shownAt(address)?.parentElement;
  body?.querySelector(".feedback").replaceChildren(...(failure ? [failure] : []));
  if (!exchange) return;
  const now = body?.querySelector("#assistant") ?? form;
  // Unless the next question is being typed already.
  if (Object.entries(typed).every(([name, value]) => new FormData(now).get(name) === value)) {
    now.reset();
    forgetDrafts(now);
    now.querySelector("details").open = false;
    exchange.focus({ preventScroll: true });
    exchange.scrollIntoView();
  }
}

document.addEventListener("submit", (event) => {
  if (event.target.id !== "assistant") return;
  event.preventDefault();
  ask(event.target);
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-attaches]")) {
    target.form.querySelector("details").open = true;
    target.form.elements.note.focus();
  } else if (target.matches("[data-discards]")) {
    target.closest(".exchange").focus();
    target.form.remove();
  }
});

document.addEventListener("saved", ({ target }) => target.matches("[data-proposal]") && target.remove());
