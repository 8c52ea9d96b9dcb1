// Keeps the parts of a page that are marked `data-live` current, by fetching the page again.
"use strict";

const PAUSE_MS = 1000;
const stale = document.getElementById("stale");

// Replacing an element between the press and the release would lose the click.
let pressed = false;
addEventListener("pointerdown", () => (pressed = true));
for (const end of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(end, () => (pressed = false));

function replace(region, fresh) {
  const selection = getSelection();
  const selecting = !selection.isCollapsed && selection.containsNode(region, true);
  if (!fresh || pressed || selecting || fresh.innerHTML === region.innerHTML) return;

  const identity = (control) => control.id || control.getAttribute("href");
  const focused = region.contains(document.activeElement) && identity(document.activeElement);
  const scrolled = [...region.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  region.replaceChildren(...fresh.childNodes);
  region.querySelectorAll(".scroll").forEach((box, at) => (box.scrollLeft = scrolled[at] ?? 0));
  if (focused) {
    [...region.querySelectorAll("a, button")].find((control) => identity(control) === focused)?.focus({ preventScroll: true });
  }
}

async function refresh() {
  const response = await fetch(location.origin + location.pathname + location.search);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok || response.redirected) {
    throw new Error(page.getElementById("problem")?.textContent ?? "reload it to log in again");
  }
  for (const region of document.querySelectorAll("[data-live]")) replace(region, page.getElementById(region.id));
}

async function keepCurrent() {
  try {
    if (!document.hidden) await refresh();
    stale.hidden = true;
  } catch (error) {
    stale.textContent = `This page is not updating: ${error.message}`;
    stale.hidden = false;
  }
  setTimeout(keepCurrent, PAUSE_MS);
}

if (document.querySelector("[data-live]")) setTimeout(keepCurrent, PAUSE_MS);
