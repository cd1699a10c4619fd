// The message to a facility, put together as the server will send and record it.

import { byId } from "./page.js";

function compose() {
  const form = byId("message");
  if (!form) return;
  const parts = [...form.querySelectorAll("[data-text]:checked")].map((tick) => tick.dataset.text);
  form.elements.text.value = [form.elements.opening.value, ...parts, form.dataset.closing].join("\n\n");
}

document.addEventListener("input", compose);
document.addEventListener("page-shown", compose);
