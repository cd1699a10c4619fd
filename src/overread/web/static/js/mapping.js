// The workbench's preview of a mapping, as one types.

import { byId } from "./page.js";
import { AS_HTML, fragment, post, said } from "./session.js";

const TYPING_MS = 350;
let typing;
let asking;

async function preview() {
  asking?.abort();
  const { signal } = (asking = new AbortController());
  if (!byId("mapping")) return;
  const fields = [...document.querySelectorAll("[data-part]")].map((field) => [field.dataset.part, field.value]);
  const typed = { export: byId("export").value, expressions: Object.fromEntries(fields) };
  const [results, status] = [byId("mapped"), byId("mapped-count")];
  const ask = () => post("/workbench/mapping", typed, { headers: AS_HTML, signal }).then(fragment);
  const content = typed.export.trim() ? await ask().catch(() => [said("offline")]) : [said("mapping-empty")];
  if (signal.aborted) return;
  results.replaceChildren(...content);
  status.textContent = results.querySelector(".notice")?.textContent ?? "";
}

document.addEventListener("input", ({ target }) => {
  if (!target.closest("#mapping")) return;
  clearTimeout(typing);
  typing = setTimeout(preview, TYPING_MS);
});
document.addEventListener("page-shown", preview);
