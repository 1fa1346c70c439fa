// Keeps a page up to date, and adds the keyboard, the theme switch and copying.
// Every page also works without it.

// @ts-check
/// <reference lib="dom" />
/// <reference lib="dom.iterable" />

const REFRESH_MS = 2000;
const STALE_MS = 5000;
const TIMEOUT_MS = 10_000;
const TYPING_MS = 120;

/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let staleness;
let request = new AbortController();
let updated = new Date();

/**
 * Makes `old` equal to `fresh` in place, which keeps scrolling, selection and what is being typed.
 * @param {Node} old
 * @param {Node} fresh
 */
function morph(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const children = [...fresh.childNodes];
  children.forEach((child, index) => {
    const current = old.childNodes[index];
    if (current?.nodeName !== child.nodeName) old.insertBefore(child, current ?? null);
    else if (!current.isEqualNode(child)) morph(current, child);
  });
  while (old.childNodes.length > children.length) old.lastChild?.remove();
}

/**
 * Shows a fresh copy of the page. The focus stays with its link or field, wherever that has moved.
 * @param {Document} page
 */
function show(page) {
  const [old, fresh] = [document, page].map((it) => it.getElementById("content"));
  if (!old || !fresh) throw new Error("the answer is no page of the dashboard");
  const focused = document.activeElement;
  const [address, kind] = [focused?.getAttribute("href"), focused?.className];
  document.title = page.title;
  morph(old, fresh);

  if (focused instanceof HTMLInputElement && !focused.isConnected) {
    const field = document.getElementById(focused.id);
    field?.replaceWith(focused);
    focused.focus({ preventScroll: true });
  } else if (address && (!focused?.isConnected || focused.getAttribute("href") !== address)) {
    focusLink(address, kind);
  }
}

/**
 * Of the links to `address`, focuses the one of that class, or else the last.
 * @param {string} address
 * @param {string | undefined} kind
 */
function focusLink(address, kind) {
  const links = [...document.links].filter((it) => it.getAttribute("href") === address);
  (links.find((it) => it.className === kind) ?? links.at(-1))?.focus({ preventScroll: true });
}

/**
 * @param {"good" | "bad"} tone
 * @param {string} text
 */
function report(tone, text) {
  const connection = document.getElementById("connection");
  if (!connection || connection.textContent === text) return;
  connection.className = tone;
  connection.textContent = text;
}

function reportOld() {
  report("bad", `No contact since ${updated.toLocaleTimeString()}`);
}

/** The page is live for a few seconds from now, be the daemon stuck or the tab hidden after that. */
function reportLive() {
  updated = new Date();
  report("good", "Live");
  clearTimeout(staleness);
  staleness = setTimeout(reportOld, STALE_MS);
}

/** A browser stops the timers of a page that it has put aside, so its return asks the clock. */
function resume() {
  if (staleness && Date.now() - updated.getTime() > STALE_MS) reportOld();
  refreshIn(0);
}

/**
 * Fetches the page again after `delay`, in place of any fetch under way.
 * @param {number} delay
 */
function refreshIn(delay) {
  clearTimeout(timer);
  request.abort();
  if (!document.hidden && document.querySelector("[data-live]")) timer = setTimeout(refresh, delay);
}

async function refresh() {
  const { signal } = (request = new AbortController());
  try {
    const patience = AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]);
    const response = await fetch(location.href, { signal: patience });
    if (response.status === 401) return location.reload();
    show(new DOMParser().parseFromString(await response.text(), "text/html"));
    reportLive();
  } catch {
    if (signal.aborted) return;
    reportOld();
  }
  refreshIn(REFRESH_MS);
}

/** @param {HTMLInputElement} field */
function filter(field) {
  const address = new URL(location.href);
  for (const name of ["q", "row", "column", "concern"]) address.searchParams.delete(name);
  if (field.value) address.searchParams.set("q", field.value);
  history.replaceState(null, "", address);
  refreshIn(TYPING_MS);
}

/**
 * The next link of the grid in a direction, past cells that have none.
 * @param {Element} from
 * @param {[number, number]} direction
 * @returns {HTMLElement | null}
 */
function neighbour(from, [down, right]) {
  const [table, row, cell] = [from.closest("table"), from.closest("tr"), from.closest("td, th")];
  if (!table || !row || !(cell instanceof HTMLTableCellElement)) return null;
  for (let steps = 1;; steps++) {
    const next = table.rows[row.rowIndex + steps * down]?.cells[cell.cellIndex + steps * right];
    const link = next?.querySelector("a");
    if (!next || link) return link ?? null;
  }
}

/**
 * Where a key moves the focus, if anywhere.
 * @param {string} key
 * @param {Element} from
 * @returns {HTMLElement | null}
 */
function destination(key, from) {
  const direction = ARROWS[key];
  if (from.id === "filter") {
    return key === "ArrowDown" ? document.querySelector(".grid tbody a") : null;
  }
  if (key === "/" && !(from instanceof HTMLInputElement)) return document.getElementById("filter");
  return direction && from.closest(".grid") ? neighbour(from, direction) : null;
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}

/** @param {Element} button */
async function copy(button) {
  const command = button.previousElementSibling;
  if (!command) return;
  // Over plain HTTP there is no clipboard, and the selection is ready to be copied by hand.
  getSelection()?.selectAllChildren(command);
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(command.textContent ?? "");
  button.textContent = "Copied";
}

document.addEventListener("DOMContentLoaded", () => {
  if (document.querySelector("[data-live]")) reportLive();
  refreshIn(REFRESH_MS);
});
document.addEventListener("visibilitychange", resume);
addEventListener("pageshow", () => {
  if (history.state) focusLink(history.state.address, history.state.kind);
});
document.addEventListener("submit", (event) => {
  // Typing has filtered already, and loading the page would only lose the focus.
  if (event.target instanceof Element && event.target.matches(".filter")) event.preventDefault();
});
document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement && target.id === "filter") filter(target);
});
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !(event.target instanceof Element)) return;
  const next = destination(event.key, event.target);
  if (next) event.preventDefault();
  next?.focus();
});
document.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element)) return;
  if (target.id === "theme") switchTheme();
  if (target.matches(".copy")) copy(target);
  // Back then returns the focus to the link that was followed.
  const link = target.closest("main a");
  if (link) history.replaceState({ address: link.getAttribute("href"), kind: link.className }, "");
});

// Before the first paint, so that the other theme does not flash.
const chosen = localStorage.getItem("theme");
if (chosen) document.documentElement.dataset.theme = chosen;
