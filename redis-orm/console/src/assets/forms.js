// Keeps forms and notices true to the page that they are on.
"use strict";

const DOUBLE_CLICK_MS = 800;

// After Back, a browser shows what was typed, over the rows from before it was typed.
addEventListener("pageshow", () => {
  for (const form of document.forms) form.reset();
});

// The second click of a double click may land on the next page, where another row or a confirmation has that place.
addEventListener("click", (event) => {
  if (event.detail === 0 || !event.target.closest("form[method=post] button, a[href^='confirm?']")) return;
  if (Date.now() - sessionStorage.getItem("lastAction") < DOUBLE_CLICK_MS) event.preventDefault();
  else sessionStorage.setItem("lastAction", Date.now());
});

// A notice of what was just done is not shown again when the page is reloaded.
const address = new URL(location);
for (const notice of document.querySelectorAll("[data-once]")) {
  address.searchParams.delete(notice.dataset.once);
  history.replaceState(null, "", address.search + address.hash);
}

document.getElementById("back")?.addEventListener("click", () => history.back());
