// Filters made from controls. A condition is [column, comparison, value].

import { namesOfType, typesByColumn } from "./columns.js";
import { acting, button, el, fill } from "./dom.js";
import { pickOne } from "./pickers.js";
import { valuesOf } from "./server.js";
import { text } from "./words.js";

const EQUALITY = { "=": "is", "!=": "is not" };
const COMPARISONS = {
  number: { ...EQUALITY, "<": "is below", "<=": "is at most", ">": "is above", ">=": "is at least" },
  date: { on: "is on", "<": "is before", ">=": "is from" },
  text: { contains: "contains", ...EQUALITY },
  category: { ...EQUALITY, contains: "contains" },
  tokens: { "=": "includes", "!=": "does not include" },
};
const PICKED = ["category", "tokens"];

/** Returns the controls, and a function that reads them. */
export async function filterControls(conditions = []) {
  const rows = await Promise.all(conditions.map(conditionControls));
  const list = el("div", "stack", ...rows.map((row) => row.node));
  const add = button("Add a filter", async () => {
    rows.push(await conditionControls([]));
    list.append(rows.at(-1).node);
    list.lastChild.firstChild.focus();
  });
  const read = () => rows.filter((row) => list.contains(row.node)).map((row) => row.read()).filter(([, , value]) => text(value));
  return { node: el("div", "stack filters", list, add), read };
}

export function whereOf(conditions = []) {
  if (!conditions.length) return null;
  return { $and: conditions.map(([name, comparison, value]) => ({ [name]: { [comparison]: value } })) };
}

async function conditionControls([name, chosen, given]) {
  const names = namesOfType(...Object.keys(COMPARISONS));
  const column = el("select", { ariaLabel: "Filter field" }, ...names.map((each) => new Option(each, each)));
  const comparison = el("select", { ariaLabel: "Filter comparison" });
  const slot = el("div", "value");
  const type = () => typesByColumn()[column.value];
  let value;

  function offerComparisons() {
    fill(comparison, ...Object.entries(COMPARISONS[type()] ?? {}).map(([sign, words]) => new Option(words, sign)));
  }

  async function offerValue(start) {
    const asked = column.value;
    slot.inert = true;
    const counts = PICKED.includes(type()) && comparison.value in EQUALITY && (await valuesOf(asked));
    if (asked !== column.value) return;
    value = counts ? pickOne("Filter value", counts, start) : typedValue(type(), start);
    fill(slot, value.node);
    slot.inert = false;
  }

  if (names.includes(name)) column.value = name;
  offerComparisons();
  if (chosen) comparison.value = chosen;
  await offerValue(given);
  column.onchange = acting(() => {
    offerComparisons();
    return offerValue(null);
  });
  comparison.onchange = acting(() => offerValue(value.read()));
  const remove = button("×", () => {
    node.parentNode.nextSibling.focus();
    node.remove();
  });
  remove.ariaLabel = "Remove this filter";
  const node = el("div", "condition", column, comparison, slot, remove);
  return { node, read: () => [column.value, comparison.value, value.read()] };
}

function typedValue(type, start) {
  const node = el("input", { ariaLabel: "Filter value", type: ["date", "number"].includes(type) ? type : "text", step: "any", value: text(start) });
  return { node, read: () => node.value };
}
