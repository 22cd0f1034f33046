// Keeps a page fresh by fetching it again, and says so when it cannot.
"use strict";

const LEAST_PAUSE = 2000;
const SETTLED_PAUSE = 10000;
const PATIENCE = 60000;
const KEPT = "a, button, input, details, summary, .scroll, [tabindex]";

let shown = null;
let freshAt = new Date();
let isAsking = false;
let hasAskingFailed = false;
let wake = () => {};

// By a name that outlasts a refresh, also where several links lead to one place or a card has come between.
function named(main) {
  const counts = new Map();
  return new Map(
    [...main.querySelectorAll(KEPT)].map((element) => {
      const kind = [element.closest("[id]")?.id, element.tagName, element.getAttribute("href")].join(" ");
      counts.set(kind, (counts.get(kind) ?? 0) + 1);
      return [`${kind} ${counts.get(kind)}`, element];
    }),
  );
}

function stateOf(element) {
  const state = { scrollLeft: element.scrollLeft, scrollTop: element.scrollTop };
  if (element.tagName === "DETAILS") state.open = element.open;
  if (element.tagName === "INPUT") state.checked = element.checked;
  return state;
}

// If what had the focus is gone, its card takes it, so that the next Tab does not start from the top.
function refocus(next, element, place) {
  const target = element ?? (place && document.getElementById(place)) ?? next;
  if (!element && !target.matches(KEPT)) target.tabIndex = -1;
  target.focus({ preventScroll: true });
}

function replaceMain(page) {
  const [old, next] = [document, page].map((each) => each.querySelector("main"));
  const markup = next.outerHTML;
  if (markup === shown) return;
  const active = old.contains(document.activeElement) ? document.activeElement : null;
  const before = [...named(old)];
  const states = before.map(([name, element]) => [name, element.tagName === "A" ? {} : stateOf(element)]);
  const focused = before.find(([, element]) => element === active)?.[0];
  old.replaceWith(next);
  const now = named(next);
  for (const [name, state] of states) Object.assign(now.get(name) ?? {}, state);
  if (active) refocus(next, now.get(focused), active.closest("[id]")?.id);
  document.title = page.title;
  shown = markup;
}

function pulse(word, detail = "") {
  const element = document.querySelector("#pulse");
  element.textContent = word;
  element.dataset.detail = detail;
}

function tell(trouble) {
  const time = freshAt.toLocaleTimeString([], { hour12: false });
  const isLive = document.querySelector("main[data-live]");
  const notice = document.querySelector("#trouble");
  const text = trouble ? `${trouble} This is how things stood at ${time}. Trying again…` : "";
  if (notice.textContent !== text) notice.textContent = text;
  notice.hidden = !trouble || Boolean(document.querySelector("main .error"));
  if (isLive && !trouble) pulse("live", time);
  else pulse(trouble ? "not live" : "");
  document.body.classList.toggle("stale", Boolean(trouble));
  document.querySelector("#later-failed")?.toggleAttribute("hidden", !hasAskingFailed);
}

async function refresh() {
  try {
    // Not location.href, which fetch refuses if it holds a password.
    const address = location.origin + location.pathname + location.search;
    const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.status === 401) return "The token is no longer accepted.";
    if (!page.querySelector("main")) return `The server answered with status ${response.status}.`;
    if (response.status === 503) return "The store cannot be reached.";
    replaceMain(page);
    freshAt = new Date();
    return "";
  } catch {
    return "The server cannot be reached.";
  }
}

// A large run's page comes without its slow cards. This has the server work them out while the rest stays live.
async function askForLater() {
  const later = document.querySelector("[data-later]")?.dataset.later;
  if (!later || isAsking || document.hidden) return;
  isAsking = true;
  const began = performance.now();
  const address = new URL(later, location.origin + location.pathname);
  hasAskingFailed = !(await fetch(address, { method: "HEAD" }).catch(() => null))?.ok;
  isAsking = false;
  // A quick answer, which may bring nothing new, must not speed up the refreshes.
  if (performance.now() - began > LEAST_PAUSE) wake();
}

async function follow() {
  shown = document.querySelector("main").outerHTML;
  tell(document.querySelector("main .error.unreachable") ? "The store cannot be reached." : "");
  let took = 0;
  while (document.querySelector("main[data-live]")) {
    const pause = document.querySelector("main[data-settled]") ? SETTLED_PAUSE : LEAST_PAUSE;
    askForLater();
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, Math.min(pause + took, 15000));
    });
    if (document.hidden) continue;
    if (!getSelection().isCollapsed) {
      pulse("paused", "while text is selected");
      continue;
    }
    const began = performance.now();
    tell(await refresh());
    took = performance.now() - began;
  }
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.farmTheme = root.dataset.theme = isDark ? "light" : "dark";
}

addEventListener("DOMContentLoaded", () => {
  Object.assign(document.querySelector("#theme"), { hidden: false, onclick: switchTheme });
  follow();
});
if (localStorage.farmTheme) document.documentElement.dataset.theme = localStorage.farmTheme;
