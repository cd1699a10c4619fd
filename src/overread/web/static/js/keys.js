// One key for each control that names one. A key that belongs to a card works only while that card has the
// focus, so no stray key decides on a prior that the person is not looking at.

import { byId } from "./page.js";

const TYPING = "textarea, select, input:not([type=checkbox], [type=radio])";
const STEPS = { j: 1, k: -1, arrowdown: 1, arrowup: -1 };

function move(step) {
  const stops = [...document.querySelectorAll("#main :is(.item, .open)")].filter((stop) => !stop.closest("details:not([open])"));
  const at = stops.indexOf(document.activeElement.closest(".item, .open"));
  const next = stops[at < 0 ? 0 : at + step];
  next?.focus();
  return Boolean(next);
}

function press(key) {
  const scope = document.querySelector("dialog[open]") ?? document;
  const named = [...scope.querySelectorAll(`[aria-keyshortcuts="${CSS.escape(key.toUpperCase())}"]`)];
  const card = document.activeElement.closest(".item");
  const control = named.find((one) => one.closest(".item") === card) ?? named.find((one) => !one.closest(".item"));
  if (control?.matches("input")) control.focus();
  else control?.click();
  return Boolean(control);
}

document.addEventListener("keydown", (event) => {
  const { target } = event;
  const key = event.key?.toLowerCase() ?? "";
  if (key === "enter" && (event.ctrlKey || event.metaKey)) return target.form?.querySelector(".primary:not([type=button])")?.click();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("dialog[open]")) {
    // A panel's own keys work over a list, but not where one types.
    const typing = target.matches(TYPING) && !target.matches("select");
    if (!typing && key.length === 1 && !event.repeat && press(key)) event.preventDefault();
    return;
  }
  if (target.matches(TYPING) && !(key === "arrowdown" && target.type === "search")) return;
  if (key.startsWith("arrow") && !target.matches(".item, .open, [type=search]")) return;
  if (key in STEPS ? move(STEPS[key]) : key.length === 1 && !event.repeat && press(key)) event.preventDefault();
});

// The timeline and the document show which card has the focus.
document.addEventListener("focusin", ({ target }) => {
  const card = target.closest(".item")?.id;
  for (const mark of byId("page").querySelectorAll("[data-of]")) mark.classList.toggle("current", mark.dataset.of === card);
});
