// How many items have each value of a column. Pressing a value filters by it, and pressing it again stops that.

import { namesOfType } from "./columns.js";
import { acting, button, el, fill } from "./dom.js";
import { whereOf } from "./filters.js";
import { valuesOf } from "./server.js";
import { text } from "./words.js";

const OPEN = 2;
const COLUMNS = 12;
const VALUES = 8;

/** `choose` is given the conditions that follow. */
export async function facets(conditions, choose) {
  const names = namesOfType("category", "tokens").slice(0, COLUMNS);
  const isOpen = (name, place) => place < OPEN || conditions.some(([column]) => column === name);
  const nodes = await Promise.all(names.map((name, place) => facet(name, conditions, choose, isOpen(name, place))));
  return names.length > 0 && el("div", "stack facets", el("h3", "", "Narrow down"), ...nodes);
}

async function facet(name, conditions, choose, open) {
  const list = el("div", "values");

  async function show(most = VALUES) {
    const counts = await valuesOf(name, whereOf(conditions));
    const more = counts.length > most && button(`${counts.length - most} more`, () => show(counts.length), "quiet");
    fill(list, ...counts.slice(0, most).map(valueButton), more);
  }

  function valueButton({ value, count }) {
    const others = conditions.filter((each) => text(each) !== text([name, "=", value]));
    const isChosen = others.length < conditions.length;
    const node = button(el("span", "", text(value)), () => choose(isChosen ? others : [...others, [name, "=", value]]));
    node.append(" ", el("span", "quiet", count.toLocaleString("en")));
    node.ariaPressed = String(isChosen);
    return node;
  }

  if (open) await show().catch(() => {}); // the search itself tells of a wrong filter
  const summary = el("summary", "", name);
  if (!open) summary.addEventListener("click", () => acting(() => show())(), { once: true });
  return el("details", { open }, summary, list);
}
