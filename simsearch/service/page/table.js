// Items in rows. On a narrow screen, or if they are pictures or passages, each row is a card.

import { button, el, fill } from "./dom.js";
import { text } from "./words.js";

const FIRST_COLUMNS = 40;
const NARROW = matchMedia("(max-width: 800px)"); // as in the style sheet

NARROW.onchange = () => {
  for (const each of document.querySelectorAll(".items:not(.pictures, .passages)")) each.classList.toggle("cards", NARROW.matches);
};

/**
 * A column is {name, kind, cell(item)}, and perhaps `value(item)` to sort by and `tone(item)`, a cell's class.
 * A section is {items}, and perhaps a `title` and a `className`. `sort` is [name, 1 or -1], and `onSort` gets the next.
 */
export function table(columns, sections, { sort = [], onSort } = {}) {
  const node = el("div", "stack");
  const kinds = ["picture", "passage"].filter((kind) => columns.some((column) => column.kind === kind)).map((kind) => `${kind}s`);

  function show(most) {
    const shown = columns.filter((column, place) => place < most || column.kind === "decision");
    const head = el("thead", "", el("tr", "", ...shown.map((column) => header(column, sort, onSort))));
    const bodies = sections.filter((section) => section.items.length).map((section) => body(shown, section));
    const className = ["items", ...kinds, (kinds.length || NARROW.matches) && "cards", onSort && "sortable"].filter(Boolean).join(" ");
    const rest = columns.length > shown.length && el("div", "", button(`Show all ${columns.length} columns`, () => show(columns.length)));
    fill(node, el("div", "frame", el("table", className, head, ...bodies)), rest);
  }

  show(FIRST_COLUMNS);
  return node;
}

/** Empty cells come last. */
export function sorted(items, columns, [name, direction] = []) {
  const value = columns.find((column) => column.name === name)?.value;
  if (!value) return items;
  return items.toSorted((first, second) => {
    const [one, other] = [value(first), value(second)];
    if (!text(one) || !text(other)) return !text(one) - !text(other);
    const areNumbers = typeof one === "number" && typeof other === "number";
    return direction * (areNumbers ? one - other : text(one).localeCompare(text(other), "en", { numeric: true }));
  });
}

/** Pressing it sorts upwards, then downwards, and then not at all. */
function header({ name, kind, value }, [sortedBy, direction], onSort) {
  const node = el("th", { scope: "col", className: kind });
  if (!onSort || !value) {
    fill(node, el("span", "", name));
    return node;
  }
  const isSorted = name === sortedBy;
  const next = isSorted && direction < 0 ? undefined : [name, isSorted ? -1 : 1];
  fill(node, button(name, () => onSort(next, name)));
  if (isSorted) node.ariaSort = direction > 0 ? "ascending" : "descending";
  return node;
}

function body(columns, { title, className = "", items }) {
  const rows = items.map((item) => el("tr", "", ...columns.map((column) => {
    const node = el("td", `${column.kind} ${column.tone?.(item) ?? ""}`, el("div", "", ...column.cell(item)));
    node.dataset.name = column.name;
    return node;
  })));
  const caption = title && el("tr", "section", el("th", { colSpan: columns.length, scope: "rowgroup" }, el("span", "", title)));
  return el("tbody", className, caption, ...rows);
}
