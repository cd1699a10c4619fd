// A document beside its source: selecting a sentence, or a finding, shows the evidence for it.

import { byId } from "./page.js";

const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
const all = (selector) => [...document.querySelectorAll(selector)];
const selected = () => document.querySelector(".sentence[aria-pressed=true]");

/** `key` is the id of a sentence or of a finding's card. Without one, the evidence is put away. */
export function select(key) {
  const pane = byId("evidence");
  if (!pane) return;
  const sentence = all(".sentence").find((one) => one.id === key);
  for (const one of all(".sentence")) {
    one.ariaPressed = String(one === sentence);
    if (sentence) one.tabIndex = one === sentence ? 0 : -1;
  }
  pane.hidden = !key;
  for (const line of all("[data-about]")) line.hidden = line.dataset.about !== key;
  for (const words of all("[data-for]")) {
    words.classList.toggle("cited", words.dataset.for.split(" ").includes(key));
    words.classList.toggle("best", words.dataset.firstFor.split(" ").includes(key));
  }
  const [source, best] = [pane.querySelector(".text"), pane.querySelector(".best")];
  source.hidden = !best;
  if (best) source.scrollTop = best.offsetTop - source.clientHeight / 4;
}

export const selection = () => selected()?.id;

function next(sentences, step) {
  const from = all(".sentence").indexOf(selected());
  const ahead = all(".sentence").filter((one, at) => sentences.includes(one) && (at - from) * step > 0);
  return ahead.at(step > 0 ? 0 : -1);
}

document.addEventListener("focusin", ({ target }) => {
  if (target.matches(".sentence")) {
    select(target.id);
    target.scrollIntoView({ block: "nearest" });
  } else if (target.matches(".item")) {
    // On a narrow screen the evidence would cover the card, which quotes it anyway.
    const card = document.querySelector(".reading");
    const beside = card && getComputedStyle(card).position === "sticky";
    select(beside && target.id.startsWith("finding-") ? target.id : null);
    const mark = beside && card.querySelector(`[data-of="${CSS.escape(target.id)}"]`);
    if (mark) card.scrollTop = mark.offsetTop - card.clientHeight / 4;
  }
});

function putAway() {
  selected()?.focus();
  select(null);
}

document.addEventListener("click", ({ target }) => {
  if (target.closest(".sentence")) select(target.closest(".sentence").id);
  else if (target.closest("[data-unselect]")) putAway();
  else if (target.closest("[data-next-doubt]")) {
    const doubts = all(".sentence:is(.is-raised, .is-open)");
    const sentence = next(doubts, 1) ?? doubts[0];
    sentence.focus();
    select(sentence.id);
  }
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.altKey || event.ctrlKey || event.metaKey || !target.closest(".reading")) return;
  if (key === "Escape") return putAway();
  if (!target.matches(".sentence") || !(key in STEPS || key === "Enter" || key === " ")) return;
  event.preventDefault();
  select(target.id);
  if (key in STEPS) next(all(".sentence"), STEPS[key])?.focus();
});
