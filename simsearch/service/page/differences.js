// Items that may be one thing, with their differences marked.

import { fieldColumns, wordsOf } from "./cells.js";
import { text } from "./words.js";

/** Case and punctuation make no difference, except in a number. */
const gist = (value) => (typeof value === "string" ? [...wordsOf(value)].join(" ") : text(value));

/** In each field, only the items that depart from the commonest value are marked. A tie goes to the earlier item. */
export function againstTheRest(items) {
  const usual = new Map();
  const usualOf = (name) => {
    if (!usual.has(name)) usual.set(name, commonest(items.map((item) => gist(item.fields[name])).filter(Boolean)));
    return usual.get(name);
  };
  return marking(items, (_, name) => usualOf(name));
}

/** Each of two items is marked where the other has something else. */
export function againstEachOther(items) {
  return marking(items, (item, name) => gist(items.find((other) => other !== item).fields[name]));
}

function marking(items, reference) {
  function marks(item, name) {
    const words = wordsOf(reference(item, name));
    return words.size > 0 && ((word) => !words.has(word));
  }

  function differs(item, name) {
    const [own, other] = [gist(item.fields[name]), reference(item, name)];
    return own && other && own !== other;
  }

  return fieldColumns(items, marks).map((column) => ({ ...column, tone: (item) => (column.value && differs(item, column.name) ? "differs" : "") }));
}

function commonest(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return values.reduce((best, value) => (counts.get(value) > counts.get(best) ? value : best), values[0]);
}
