// How an item is shown: alone, or beside another with their differences marked.

import { addressOf } from "./address.js";
import { el } from "./dom.js";
import { info } from "./server.js";
import { text } from "./words.js";

const WIDE = new Set(["text", "tokens", "vector", "picture"]);
const WORD = /([\p{L}\p{M}\p{N}]+)/u;
const SHORTEST_SHARED_WORD = 3;

export const isWide = (name) => WIDE.has(info.columns[name]);

export function itemLink(id, options = {}) {
  return el("a", { className: "id", href: addressOf("find", { ...options, id }), title: "Find items like this one" }, id);
}

export function labelTag(label) {
  return text(label) && el("span", { className: "tag", title: text(label) }, text(label));
}

/** With a `query` row, the words that a text shares with it are picked out. */
export function fields(item, query = {}) {
  const names = shownNames(item.fields).filter((name) => text(item.fields[name]));
  const lines = names.map((name) => {
    const asked = wordsOf(info.columns[name] === "text" ? query[name] : "");
    const isShared = (word) => word.length >= SHORTEST_SHARED_WORD && asked.has(word);
    const title = names.length > 1 && info.columns[name] !== "picture" && el("span", "quiet", `${name} `);
    return el("p", isWide(name) ? "wide" : "", title, ...cell(item, name, isShared));
  });
  return el("div", "fields", ...lines);
}

/** Items in columns. A word that some of them lack is marked. */
export function sideBySide(items) {
  const names = [...new Set(items.flatMap((item) => shownNames(item.fields)))];
  const filled = names.filter((name) => items.some((item) => text(item.fields[name])));
  const rows = filled.map((name) => {
    const words = items.map((item) => wordsOf(item.fields[name])).filter((own) => own.size);
    const differs = (word) => words.some((own) => !own.has(word));
    const cells = items.map((item) => el("td", "", ...cell(item, name, differs)));
    return el("tr", "", el("th", { scope: "row" }, name), ...cells);
  });
  const titles = items.map((item) => el("th", { scope: "col" }, itemLink(item.id), " ", labelTag(item.label)));
  const table = el("table", "sides", el("tr", "", el("td", ""), ...titles), ...rows);
  return el("div", "scroll", table);
}

export function shownNames(row) {
  return Object.keys(row).filter((name) => name !== info.id_column && name !== info.label_column);
}

/** The nodes of one cell, with the words that `isMarked` picks. */
export function cell(item, name, isMarked = () => false) {
  const value = item.fields[name];
  if (info.columns[name] === "picture") return [picture(item.pictures?.[name], text(value))];
  if (info.columns[name] === "vector") return [value && el("span", "quiet", `${value.length} numbers`)];
  const parts = text(value).split(WORD); // the odd entries are the words
  return parts.map((part, place) => (place % 2 && isMarked(part.toLowerCase()) ? el("mark", "", part) : part));
}

export function picture(source, name) {
  return source ? el("img", { className: "thumbnail", src: source, alt: name }) : name;
}

function wordsOf(value) {
  const parts = text(value).toLowerCase().split(WORD);
  return new Set(parts.filter((_, place) => place % 2));
}
