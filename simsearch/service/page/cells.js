// How an item's cells are shown, as the columns of a table.

import { addressOf } from "./address.js";
import { labelColumn, typesByColumn } from "./columns.js";
import { el } from "./dom.js";
import { info } from "./server.js";
import { numberWriter, text } from "./words.js";

const WORD = /([\p{L}\p{M}\p{N}]+)/u;
const LONG_TEXT = 280;

/** `options` go with the link to each item's own search. */
export function idColumn(options = {}) {
  const name = info.id_column ?? "id";
  return { name, kind: "id", value: (item) => item.id, cell: (item) => ["id" in item ? itemLink(item.id, options) : el("b", "", "Your search")] };
}

/** None, if the collection has no labels. */
export function labelColumns(items) {
  if (!info.task) return [];
  const value = (item) => item.label;
  if (info.task !== "regress") return [{ name: labelColumn(), kind: "label", value, cell: (item) => labelTags(item.label, item.confirmed) }];
  const write = numberWriter(items.map(value));
  return [{ name: labelColumn(), kind: "number", value, cell: (item) => [el("b", "", write(item.label))] }];
}

/** One for each field that some item has. `marks(item, name)` may give a test of the words to pick out. */
export function fieldColumns(items, marks = () => null) {
  const types = typesByColumn();
  const names = new Set(items.flatMap((item) => Object.keys(item.fields).filter((name) => text(item.fields[name]))));
  return [...names].filter((name) => name !== info.id_column && name !== info.label_column).map((name) => {
    const kind = types[name] ?? "any";
    const value = (item) => item.fields[name];
    const write = kind === "number" ? numberWriter(items.map(value)) : text;

    function cell(item) {
      if (kind === "picture") return [picture(item.pictures?.[name], "id" in item ? text(value(item)) : "Your picture")];
      if (kind === "vector") return [value(item) && el("span", "quiet", `${value(item).length} numbers`)];
      if (kind === "number") return [el("span", { title: text(value(item)) }, write(value(item)))];
      return folded(write(value(item)), marks(item, name));
    }

    return { name, kind, cell, value: kind === "picture" || kind === "vector" ? null : value };
  });
}

export function itemLink(id, options = {}) {
  return el("a", { className: "id", href: addressOf("find", { ...options, id }), title: "Find items like this one" }, id);
}

export function labelTags(label, isConfirmed = false) {
  const tags = [label].flat().filter(text).map((each) => el("span", "tag", text(each)));
  return [...tags, isConfirmed && el("span", { className: "confirmed", title: "Somebody has confirmed this label" }, "✓ confirmed")];
}

export function picture(source, name) {
  return source ? el("img", { className: "thumbnail", src: source, alt: name, title: name }) : name;
}

export function wordsOf(value) {
  const parts = text(value).toLowerCase().split(WORD);
  return new Set(parts.filter((_, place) => place % 2));
}

/** A long text shows its start, and the rest when asked. */
function folded(whole, isMarked) {
  if (whole.length <= LONG_TEXT) return marked(whole, isMarked);
  const start = el("span", "start", ...marked(`${whole.slice(0, LONG_TEXT).replace(/\s+\S*$/, "")}… `, isMarked));
  const node = el("details", "", el("summary", "", start, el("span", "more")));
  node.addEventListener("toggle", () => node.append(el("div", "whole", whole)), { once: true });
  return [node];
}

function marked(written, isMarked) {
  if (!isMarked) return [written];
  const parts = written.split(WORD); // the odd entries are the words
  return parts.map((part, place) => (place % 2 && isMarked(part.toLowerCase()) ? el("mark", "", part) : part));
}
