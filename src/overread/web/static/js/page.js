// Moving between pages, and renewing one in place. Every page is rendered by the server and swapped in.

import { AS_HTML, call, embedded, parsed, remember, said, startPath } from "./session.js";

let path = withoutLanguage(startPath ?? "/");
let loads = 0;
let loading = 0;
let worklist = "/";

export const byId = (id) => document.getElementById(id);
export const here = () => path;
export const isLoading = () => loading > 0;
export const resolve = (address) => new URL(address, location.origin + path);
export const worklistPath = () => worklist;

function withoutLanguage(address) {
  const url = new URL(address, location.origin);
  url.searchParams.delete("lang");
  return url.pathname + url.search;
}

/** Null if a later load has overtaken this one. */
async function load(address) {
  const mine = ++loads;
  loading += 1;
  try {
    const response = await call(address, { headers: AS_HTML });
    const page = await parsed(response);
    if (!page.getElementById("page")) throw new TypeError("not a page of ours");
    return mine === loads ? { page, response } : null;
  } finally {
    loading -= 1;
  }
}

/** What the person has typed and unfolded stays as it is. */
function swap(page, { keep }) {
  if (keep) {
    for (const old of document.querySelectorAll("#page :is(details, [data-keep])[id]")) {
      const twin = page.getElementById(old.id);
      if (twin && old.matches("details")) twin.open = old.open;
      else if (twin && old.type === "checkbox") twin.checked = old.checked;
      else if (twin) twin.value = old.value;
    }
  }
  document.title = page.title;
  document.documentElement.lang = page.documentElement.lang;
  byId("page").replaceWith(page.getElementById("page"));
  arrived();
}

export function arrived() {
  if (byId("worklist")) worklist = path;
  document.dispatchEvent(new Event("page-shown"));
}

/** The first thing that wants the person. A frame never takes the focus from the EHR around it. */
export function focusStart(options) {
  if (embedded && !document.hasFocus()) return;
  (document.querySelector("[data-start]") ?? byId("main")).focus(options);
}

export function report(...nodes) {
  byId("feedback").replaceChildren(...nodes);
  if (nodes.length) byId("feedback").scrollIntoView({ block: "center" });
}

/** Without a total, the bar only shows that work goes on. */
export function showProgress(bar, done, total) {
  if (total) Object.assign(bar, { max: total, value: done });
  else bar.removeAttribute("value");
}

export async function go(address, { push = true, keep = false } = {}) {
  const url = resolve(address);
  let loaded;
  try {
    loaded = await load(url.pathname + url.search);
  } catch {
    return report(said("offline"));
  }
  if (!loaded) return;
  if (loaded.response.status === 401 && !embedded) return location.assign(url);
  const [from, focused] = [resolve("").pathname, document.activeElement.closest(keep ? "[id]" : "a")?.id];
  const target = withoutLanguage(loaded.response.url);
  remember(target, { push: push && target !== path });
  path = target;
  document.dispatchEvent(new Event("page-left"));
  swap(loaded.page, { keep });
  if (!keep) scrollTo(0, 0);
  const known = resolve("").pathname === from ? byId(focused) : document.querySelector(`.open[href="${CSS.escape(from)}"]`);
  if (known) (known.querySelector("summary") ?? known).focus({ preventScroll: keep });
  else focusStart({ preventScroll: true });
}

function keepingFocus(change) {
  const focused = document.activeElement;
  const wasInPage = byId("page").contains(focused);
  const id = wasInPage && focused.closest("[id]").id;
  change();
  if (wasInPage && !focused.isConnected && document.hasFocus()) (byId(id) ?? byId("main")).focus({ preventScroll: true });
}

/** The same page as it now stands. It throws if that cannot be had, and the old one stays. */
export async function refresh() {
  const loaded = await load(path);
  if (loaded && !loaded.response.ok) throw new Error(String(loaded.response.status));
  if (loaded) keepingFocus(() => swap(loaded.page, { keep: true }));
}

/** Renew only the parts that are marked live, so that a search being typed is never touched. */
export async function patch(address = path) {
  const loaded = await load(address);
  if (!loaded) return;
  if (!loaded.response.ok) throw new Error(String(loaded.response.status));
  remember((path = address));
  if (byId("worklist")) worklist = address;
  byId("main").dataset.revision = loaded.page.getElementById("main").dataset.revision;
  keepingFocus(() => {
    for (const part of loaded.page.querySelectorAll("[data-live]")) {
      if (!byId(part.id).isEqualNode(part)) byId(part.id).replaceWith(part);
    }
  });
}
