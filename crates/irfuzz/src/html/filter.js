// Hides the report's findings that lack the chosen mark, or a word of the search.

const state = /** @type {HTMLSelectElement} */ (document.getElementById("finding-state"));
const search = /** @type {HTMLInputElement} */ (document.getElementById("finding-search"));

/** @returns {void} */
function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const finding of document.querySelectorAll("details.finding")) {
    const text = (finding.textContent ?? "").toLowerCase();
    const hasState = ["", finding.getAttribute("data-state")].includes(state.value);
    finding.toggleAttribute("hidden", !hasState || !words.every((word) => text.includes(word)));
  }
}

state.addEventListener("change", filter);
search.addEventListener("input", filter);
filter();
