// Filters made from controls. A condition is [column, comparison, value].

import { button, el, fill } from "./dom.js";
import { info } from "./server.js";

const EQUALITY = { "=": "is", "!=": "is not" };
const COMPARISONS = {
  number: { ...EQUALITY, "<": "is below", "<=": "is at most", ">": "is above", ">=": "is at least" },
  date: { on: "is on", "<": "is before", ">=": "is from" },
  text: { contains: "contains", ...EQUALITY },
  category: { ...EQUALITY, contains: "contains" },
  tokens: { "=": "includes", "!=": "does not include" },
};

/** Returns the controls, and a function that reads them. */
export function filterControls(conditions = []) {
  const list = el("div", "stack", ...conditions.map(conditionControls));
  const add = button("Add a filter", () => {
    list.append(conditionControls([]));
    list.lastChild.firstChild.focus();
  });
  const read = () => [...list.children].map((row) => [...row.querySelectorAll("select, input")].map((control) => control.value));
  return { node: el("div", "stack filters", list, add), read };
}

export function whereOf(conditions = []) {
  if (!conditions.length) return null;
  return { $and: conditions.map(([name, comparison, value]) => ({ [name]: { [comparison]: value } })) };
}

function typesByColumn() {
  const types = { ...info.columns, ...info.other_columns };
  if (info.task) types[info.label_column ?? "label"] = { regress: "number", tags: "tokens" }[info.task] ?? "category";
  return Object.fromEntries(Object.entries(types).filter(([, type]) => type in COMPARISONS));
}

function conditionControls([name, chosen, value = ""]) {
  const types = typesByColumn();
  const column = el("select", { ariaLabel: "Filter field" }, ...Object.keys(types).map((each) => new Option(each, each)));
  const comparison = el("select", { ariaLabel: "Filter comparison" });
  const input = el("input", { ariaLabel: "Filter value", value });
  column.onchange = () => {
    const type = types[column.value];
    fill(comparison, ...Object.entries(COMPARISONS[type] ?? {}).map(([sign, words]) => new Option(words, sign)));
    input.type = type === "date" ? "date" : "text";
  };
  if (name in types) column.value = name;
  column.onchange();
  if (chosen) comparison.value = chosen;
  const remove = button("×", () => {
    row.parentNode.nextSibling.focus();
    row.remove();
  });
  remove.ariaLabel = "Remove this filter";
  const row = el("div", "condition", column, comparison, input, remove);
  return row;
}
