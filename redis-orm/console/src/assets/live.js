// Keeps the parts of a page that are marked `data-live` current, by fetching the page again.
"use strict";

const PAUSE_MS = 1000;
const PATIENCE_MS = 5000;
const stale = document.getElementById("stale");

// Replacing an element between the press and the release would lose the click.
let pressed = false;
addEventListener("pointerdown", () => (pressed = true));
for (const end of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(end, () => (pressed = false));

// Gives false if the region is out of date, and is left so because the reader has selected text in it.
function replace(region, fresh) {
  if (!fresh || pressed || fresh.outerHTML === region.outerHTML) return true;
  const selection = getSelection();
  if (!selection.isCollapsed && selection.containsNode(region, true)) return false;

  const identity = (control) => control.id || control.getAttribute("href");
  const focused = region.contains(document.activeElement) && identity(document.activeElement);
  const scrolled = [...region.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  region.replaceChildren(...fresh.childNodes);
  region.toggleAttribute("data-live", fresh.hasAttribute("data-live"));
  region.querySelectorAll(".scroll").forEach((box, at) => (box.scrollLeft = scrolled[at] ?? 0));
  if (focused) {
    [...region.querySelectorAll("a, button")].find((control) => identity(control) === focused)?.focus({ preventScroll: true });
  }
  return true;
}

async function fetchPage() {
  try {
    const response = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(PATIENCE_MS) });
    return [response, new DOMParser().parseFromString(await response.text(), "text/html")];
  } catch {
    throw new Error("the dashboard does not answer");
  }
}

async function refresh() {
  const [response, page] = await fetchPage();
  if (!response.ok || response.redirected) {
    throw new Error(page.getElementById("problem")?.textContent ?? "reload it to log in again");
  }
  const current = [...document.querySelectorAll("[data-live]")].map((region) => replace(region, page.getElementById(region.id)));
  if (current.includes(false)) throw new Error("some of its text is selected");
}

async function keepCurrent() {
  try {
    if (!document.hidden) await refresh();
    stale.hidden = true;
  } catch (error) {
    stale.textContent = `This page is not updating: ${error.message}`;
    stale.hidden = false;
  }
  keepCurrentSoon();
}

function keepCurrentSoon() {
  if (document.querySelector("[data-live]")) setTimeout(keepCurrent, PAUSE_MS);
}

async function awaitRedis() {
  const [response] = await fetchPage().catch(() => []);
  if (response && response.status !== 503) location.reload();
  else setTimeout(awaitRedis, PAUSE_MS);
}

keepCurrentSoon();
if (document.querySelector("[data-retry]")) setTimeout(awaitRedis, PAUSE_MS);
