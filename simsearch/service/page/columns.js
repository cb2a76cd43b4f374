// What kinds of column the collection has.

import { info } from "./server.js";

export const labelColumn = () => info.label_column ?? "label";

/** The type of each stored column, the label's first. */
export function typesByColumn() {
  const label = info.task && { [labelColumn()]: { regress: "number", tags: "tokens" }[info.task] ?? "category" };
  return { ...label, ...info.columns, ...info.other_columns };
}

export function namesOfType(...types) {
  return Object.entries(typesByColumn()).filter(([, type]) => types.includes(type)).map(([name]) => name);
}
