// Shows the page that the address names, and keeps it current.
import { clearComments, commentOn, commentsFor, restoreComments } from "./comments.js";
import { discard, isEdited, keepPinned, noteEdit, repin, restoreDrafts, submit } from "./forms.js";
import { enter, findKey, request } from "./key.js";
import "./keyboard.js";

const RETRY_MS = 1000;
const HIDDEN_MS = 5000; // A browser allows six connections to a server, so a hidden tab holds none open.
const TYPING_MS = 150;
const TOAST_MS = 5000;
const UNREACHED = "There is no connection to swarm ui. This page keeps trying.";
const FAILED = "This page could not be made. The terminal of swarm ui says why.";
const [app, offline, locked, toast] = ["app", "offline", "locked", "toast"].map((id) => document.getElementById(id));

let shown = { path: null, address: null, etag: null };
let watch = new AbortController();
let typing;
let toasting;

const morphing = {
  morphStyle: "innerHTML",
  callbacks: {
    beforeNodeMorphed(old, next) {
      if (old.nodeType !== Node.ELEMENT_NODE) return true;
      if (old.matches("[data-pinned]") && next.matches("[data-pinned]")) {
        keepPinned(old, next.value);
        return false;
      }
      if (old.matches("input:not([type=hidden]), textarea, select") && old.name === next.name) {
        return !(isEdited(old) || (old === document.activeElement && old.type === "search"));
      }
      const isKept = (node) => node.matches("output, [data-fixed], [data-comments-elsewhere]");
      return !(isKept(old) && isKept(next));
    },
    beforeAttributeUpdated: (name) => name !== "open" && name !== "aria-busy",
  },
};

function draw(html) {
  if (shown.path === location.pathname) {
    Idiomorph.morph(app, html, morphing);
  } else {
    const isFirst = shown.path === null;
    app.innerHTML = html;
    const start = app.querySelector("[data-focus]") ?? (isFirst ? null : app.querySelector("main"));
    start?.focus({ preventScroll: true });
    scrollTo(0, history.state?.scroll ?? 0);
  }
  document.title = app.firstElementChild.dataset.title;
  restoreDrafts();
  restoreComments();
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Follows the address until this is called again. */
async function follow() {
  watch.abort();
  const { signal } = (watch = new AbortController());
  const address = location.pathname + location.search;
  for (let waits = false; !signal.aborted; ) {
    const headers = shown.address === address ? { "If-None-Match": shown.etag } : {};
    if (waits && !document.hidden) headers.Prefer = "wait";
    let reply, html;
    try {
      reply = await request(address, { headers, signal });
      html = await reply.text();
    } catch {
      reply = null;
    }
    if (signal.aborted) return;
    const etag = reply?.headers.get("ETag");
    locked.hidden = reply?.status !== 401;
    if (!locked.hidden) return void (offline.hidden = true);
    offline.textContent = reply ? FAILED : UNREACHED;
    offline.hidden = waits = Boolean(etag);
    if (etag && reply.status !== 304) {
      draw(html);
      shown = { path: location.pathname, address, etag };
    }
    if (!etag || document.hidden) await pause(reply ? HIDDEN_MS : RETRY_MS);
  }
}

function go(address, { replace = false, stay = false } = {}) {
  clearTimeout(typing);
  const { pathname } = new URL(address, location.href);
  history.replaceState({ scroll: scrollY }, "");
  if (pathname === location.pathname && !stay) scrollTo(0, 0);
  history[replace ? "replaceState" : "pushState"](null, "", address);
  follow();
}

function search(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  go(`${location.pathname}?${query}`, { replace: true, stay: true });
}

function say(text) {
  toast.textContent = text;
  clearTimeout(toasting);
  toasting = setTimeout(() => (toast.textContent = ""), TOAST_MS + 30 * text.length);
}

function setTheme(theme) {
  document.documentElement.style.colorScheme = theme;
  localStorage.setItem("theme", theme);
}

app.addEventListener("click", (event) => {
  const { target } = event;
  const link = target.closest("a[href]");
  if (link) {
    const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
    if (!isPlain || link.hash || link.origin !== location.origin) return;
    event.preventDefault();
    if (link.hasAttribute("data-discard")) discard(link.closest("form"));
    go(link.href, { stay: link.hasAttribute("data-stay") });
  } else if (target.matches(".chunk button")) commentOn(target.parentNode);
  else if (target.matches("[data-repin]")) repin(target.form);
  else if (target.matches("[data-theme]")) {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    setTheme(localStorage.getItem("theme") ? "" : { dark: "light", light: "dark" }[system]);
  }
});

app.addEventListener("input", ({ target }) => {
  if (target.type === "search") {
    clearTimeout(typing);
    typing = setTimeout(() => target.isConnected && search(target.form), TYPING_MS);
  } else if (target.form && target.name) noteEdit(target);
});

app.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.matches("[role=search]")) return search(form);
  const path = location.pathname;
  const result = await submit(form, event.submitter, commentsFor(form));
  if (!result) return;
  say(result.said);
  if (path !== location.pathname) return; // The person has moved on meanwhile.
  if (form.matches("[data-comments]")) clearComments();
  shown.address = null;
  if (result.go) go(result.go);
  else follow();
});

locked.addEventListener("submit", async (event) => {
  event.preventDefault();
  const isIn = await enter(locked.elements.address.value.trim().split("#key=").pop());
  locked.reset();
  locked.querySelector("output").textContent = isIn ? "" : "That address has been used, or is of another launch.";
});

history.scrollRestoration = "manual";
addEventListener("popstate", () => location.hash.startsWith("#key=") || follow());
document.addEventListener("visibilitychange", () => shown.path && follow());
setTheme(localStorage.getItem("theme") ?? "");
if (!(await findKey(follow))) locked.hidden = false;
