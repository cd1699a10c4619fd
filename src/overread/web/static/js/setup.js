// The set-up's forms. Each names its API route in `data-setup`, and is told the outcome in its own feedback.

import { clearToast, toast } from "./actions.js";
import { byId, focusStart, refresh, showProgress } from "./page.js";
import { answerOf, call, fragment, post, proof, refusal, said, sleep } from "./session.js";

const POLL_MS = 300;
const FIELDS = ".setup :is(input:not([type=file], [readonly]), textarea, select)";

const tell = (form, ...nodes) => form.querySelector(".feedback").replaceChildren(...nodes);

function bodyOf(form) {
  const body = { ...JSON.parse(form.dataset.body), seen: form.dataset.seen };
  for (const [name, value] of new FormData(form)) {
    if (value) body[name] = form.elements[name].type === "number" ? Number(value) : value;
  }
  return body;
}

function progress(form, stage, done, total) {
  if (!form.querySelector("progress")) tell(form, said("progress"));
  for (const words of form.querySelectorAll("[data-stage]")) words.hidden = words.dataset.stage !== stage;
  showProgress(form.querySelector("progress"), done, total);
}

/** Only XMLHttpRequest says how much of a file has gone. */
function upload(form) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json", onerror: reject });
    request.onload = () => resolve({ status: request.status, answer: request.response ?? {} });
    request.upload.onprogress = ({ loaded, total }) => progress(form, "Uploading", loaded, total);
    request.open("POST", form.dataset.setup);
    for (const header of Object.entries(proof)) request.setRequestHeader(...header);
    request.send(new FormData(form));
  });
}

async function indexed(form, result) {
  while (result.answer.state === "running") {
    const { url, stage, done, total } = result.answer;
    progress(form, stage || "Waiting", done, total);
    await sleep(POLL_MS);
    result = await answerOf(await call(url));
  }
  return result.answer.problem ? { status: 400, answer: result.answer.problem } : result;
}

function explain(form, { status, answer }, heading = status < 500 ? "refused" : "unconfirmed") {
  if (status === 401) return tell(form, said("signed-out"));
  if (status === 409) {
    delete form.dataset.seen; // the person has been told, so the next save stands
    return tell(form, said("overtaken"));
  }
  tell(form, refusal(heading, answer));
  form.querySelector(`[name="${CSS.escape(answer.field ?? "")}"]`)?.focus();
}

/** Renew the page, with whatever is typed in its other forms. */
async function renew(form) {
  for (const field of form.querySelectorAll("[data-keep]")) delete field.dataset.keep;
  form.closest("details")?.removeAttribute("open");
  await refresh();
  if (document.activeElement === document.body) {
    const again = byId(form.id);
    const near = again?.closest("details")?.querySelector("summary") ?? again?.querySelector(".primary");
    if (near) near.focus();
    else focusStart({ preventScroll: true });
  }
}

async function save(form) {
  const sent = form.elements.file ? await upload(form) : await answerOf(await post(form.dataset.setup, bodyOf(form)));
  const result = await indexed(form, sent);
  if (!form.isConnected) return;
  if (result.status >= 300) return explain(form, result);
  await renew(form).then(
    () => toast(form.dataset.done),
    () => tell(form, said("saved-unseen")),
  );
  if (result.answer.secret) {
    byId(form.id).querySelector(".feedback").append(said("secret"));
    Object.assign(byId("secret"), { value: result.answer.secret }).focus();
    byId("secret").select();
  }
}

async function tryModel(form) {
  tell(form, said("trying"));
  const result = await answerOf(await post("/api/setup/models/try", bodyOf(form)));
  if (!form.isConnected) return;
  if (result.status >= 300) return explain(form, result, "unanswered");
  tell(form, said("answered"));
  form.querySelector("[data-seconds]").textContent = result.answer.seconds.toLocaleString(document.documentElement.lang);
}

/** The server tries a batch at a time, so the list grows while a long worklist is gone through. */
async function preview(form) {
  const [body, list, tally] = [bodyOf(form), byId("effects"), said("tally")];
  const counts = { done: 0, total: 1, untried: 0 };
  list.replaceChildren();
  byId("tally").replaceChildren(tally);
  progress(form, "Waiting");
  while (counts.done < counts.total && tally.isConnected) {
    const response = await post(`/setup/policy/preview?start=${counts.done}`, body);
    if (!response.ok) return explain(form, await answerOf(response));
    const [batch] = await fragment(response);
    if (!tally.isConnected) break;
    const { done, total, untried } = batch.dataset;
    Object.assign(counts, { done: Number(done), total: Number(total), untried: counts.untried + Number(untried) });
    list.append(...batch.children);
    const shown = { done: `${done} / ${total}`, changed: list.children.length, untried: counts.untried };
    for (const count of tally.querySelectorAll("[data-count]")) count.textContent = shown[count.dataset.count];
    progress(form, "Waiting", counts.done, counts.total);
  }
  tell(form);
  if (tally.isConnected) byId("preview").focus();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.setup) return;
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  tell(form);
  clearToast();
  try {
    await ({ try: tryModel, preview }[event.submitter?.dataset.step] ?? save)(form);
  } catch {
    if (form.isConnected) tell(form, said(event.submitter?.dataset.step ? "offline" : "unconfirmed"));
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("input", ({ target }) => {
  if (target.matches(FIELDS)) target.dataset.keep = "";
  // A preview is of the policy as it was typed then.
  if (target.form?.matches("#policy")) for (const id of ["tally", "effects"]) byId(id).replaceChildren();
});

// What one renewal has carried over, the next must carry too.
document.addEventListener("page-shown", () => {
  for (const field of document.querySelectorAll(FIELDS)) {
    const typed = field.matches("select") ? !field.selectedOptions[0]?.defaultSelected : field.value !== field.defaultValue;
    if (typed) field.dataset.keep = "";
  }
});
