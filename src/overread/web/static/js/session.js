// Calls to Overread. Outside an EHR a cookie signs them. Inside one, the launch's token lives in this
// frame alone, in memory and in its history entry: cookies and web storage are blocked in a third-party
// frame, or else shared between two charts.

const FRAME_ADDRESS = "/smart/session";
const boot = document.querySelector("[data-boot]")?.dataset;
const token = boot && (boot.token || history.state?.token);
// Whom this tab was opened for. Another tab may since have put somebody else in the cookie.
const person = document.getElementById("main").dataset.signedIn;

export const embedded = Boolean(boot);
export const signedIn = !embedded || Boolean(token);
export const startPath = embedded ? boot.path || history.state?.path : location.pathname + location.search;

/** Note where we are, so that a reload comes back here. A frame adds nothing to the EHR's Back button. */
export function remember(path, { push = false } = {}) {
  if (embedded) history.replaceState({ token, path }, "", FRAME_ADDRESS);
  else if (push) history.pushState(null, "", path);
  else history.replaceState(null, "", path);
}

export const proof = embedded ? { Authorization: `Bearer ${token}` } : { "X-Overread": "1", ...(person && { "X-Overread-Person": person }) };

export function call(path, { headers, ...options } = {}) {
  const credentials = embedded ? "omit" : "same-origin";
  return fetch(path, { ...options, credentials, headers: { ...proof, ...headers } });
}

export function post(path, body, { headers, ...options } = {}) {
  if (body instanceof FormData) return call(path, { method: "POST", body, headers, ...options });
  const json = { "Content-Type": "application/json", ...headers };
  return call(path, { method: "POST", body: JSON.stringify(body), headers: json, ...options });
}

export const AS_HTML = { Accept: "text/html" };

/** A page of ours, parsed. Scripts in a parsed document never run. */
export async function parsed(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** The content of a fragment, or the message of the error page that came in its place. */
export async function fragment(response) {
  const page = await parsed(response);
  return response.ok ? [...page.body.childNodes] : [page.querySelector("[data-failure]") ?? said("offline")];
}

/** One of the messages that the page carries for its script, in the reader's language. */
export function said(name) {
  return document.getElementById(`say-${name}`).content.firstElementChild.cloneNode(true);
}

export async function answerOf(response) {
  return { ok: response.ok, status: response.status, answer: await response.json().catch(() => ({})) };
}

/** The message `name` with the API's cause, which is in the reader's language where the API has it. */
export function refusal(name, answer) {
  const [message, language] = [said(name), document.documentElement.lang];
  const [cause, worded] = [message.querySelector("[lang]"), answer.wording?.[language]];
  if (worded) cause.lang = language;
  cause.textContent = worded ? `${worded[0].toUpperCase()}${worded.slice(1)}.` : (answer.message ?? "");
  return message;
}

export const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
