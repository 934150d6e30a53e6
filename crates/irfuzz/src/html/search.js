// The report's list of patterns. All of them are searched on each key, and only a page of them is drawn.

const PAGE = 100;
/** By the marks of `marks.rs`. */
const STATES = ["disabled", "uncovered", "covered", "checked"];

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
function element(id, kind) {
  const found = document.getElementById(id);
  if (found instanceof kind) return found;
  throw new Error(`the page has no ${id}`);
}

const target = element("target", HTMLSelectElement);
const kind = element("kind", HTMLSelectElement);
const search = element("search", HTMLInputElement);
const count = element("count", HTMLParagraphElement);
const rows = element("rows", HTMLTableSectionElement);
const more = element("more", HTMLButtonElement);

/** @type {{lines: string[], folded: string[], marks: string}} */
let table = { lines: [], folded: [], marks: "" };
/** @type {number[]} */
let matches = [];

/**
 * @param {string} packed gzip, in base 64
 * @returns {Promise<string>}
 */
function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

/** @returns {Promise<void>} */
async function load() {
  const option = target.selectedOptions[0];
  const listing = element(`listing-${option.dataset.listing}`, HTMLScriptElement);
  count.textContent = "Loading…";
  const [text, marks] = await Promise.all([unpack(listing.text), unpack(option.dataset.marks ?? "")]);
  // The reader may have chosen another meanwhile.
  if (!option.selected) return;
  table = { lines: text.split("\n"), folded: text.toLowerCase().split("\n"), marks };
  filter();
}

/** Each word of the search must be somewhere in a pattern. @returns {void} */
function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  const wanted = kind.value;
  const ofKind = [...table.marks].flatMap((mark, id) => (wanted.includes(mark) ? [id] : []));
  matches = ofKind.filter((id) => words.every((word) => table.folded[id].includes(word)));
  count.textContent = `${matches.length} of ${ofKind.length} ${kind.selectedOptions[0].text} patterns`;
  rows.replaceChildren();
  showMore();
}

/** @returns {void} */
function showMore() {
  for (const id of matches.slice(rows.rows.length, rows.rows.length + PAGE)) {
    const row = rows.insertRow();
    row.className = STATES[Number(table.marks[id])];
    for (const text of [String(id), row.className, ...table.lines[id].split("\t")]) {
      row.insertCell().textContent = text;
    }
  }
  more.hidden = rows.rows.length === matches.length;
}

target.addEventListener("change", load);
kind.addEventListener("change", filter);
search.addEventListener("input", filter);
more.addEventListener("click", showMore);
load();
