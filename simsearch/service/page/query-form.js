// The form in which a search is put together. A search is {row} or {id}, with `k`, `where`, `distinct` and `passages`.

import { addressOf, go } from "./address.js";
import { picture } from "./cells.js";
import { namesOfType } from "./columns.js";
import { acting, el, fill, labelled } from "./dom.js";
import { facets } from "./facets.js";
import { filterControls } from "./filters.js";
import { pickOne, pickSome } from "./pickers.js";
import { info, valuesOf } from "./server.js";
import { text } from "./words.js";

const HINTS = { vector: "0.1, 0.2, …", date: "2024-12-31" };
const PICKERS = { category: pickOne, tokens: pickSome };
const WIDE = ["text", "tokens", "vector"];
const MOST_PICKERS = 100; // each costs a request
const EXAMPLES = 6;
const PICTURE_SIDE = 448; // twice what vision models take, and small enough for the address

/** `start` is the item that the search began from, if any. */
export async function queryForm(search, start) {
  const given = start?.fields ?? search.row ?? {};
  const [cells, filters, counts] = await Promise.all([
    Promise.all(Object.keys(info.columns).map((name, place) => cellControl(name, given[name], start, place < MOST_PICKERS))),
    filterControls(search.where),
    facets(search.where ?? [], (where) => go("find", { ...asked(), ...options(), where })),
  ]);
  const shaping = shapingControls(search);
  const options = () => ({ ...shaping.read(), where: filters.read() });
  const readRow = () => Object.fromEntries(cells.map((cell) => [cell.name, cell.read()]).filter(([, value]) => text(value)));
  const untouched = JSON.stringify(readRow());

  function asked() {
    const row = readRow();
    if (start && JSON.stringify(row) === untouched) return { id: start.id };
    return Object.keys(row).length ? { row } : null;
  }

  function submit() {
    if (!asked()) throw new Error("Fill in at least one field, or start from an item.");
    go("find", { ...asked(), ...options() });
  }

  const byFields = el("form", { className: "stack", onsubmit: acting(submit) },
    el("h3", "", "What are you looking for?"),
    cells.length > 1 && el("p", "quiet", "Fill in only what you know."),
    el("div", "cells", ...cells.map((cell) => cell.node)),
    el("button", "primary", "Search"),
    shaping.node,
    filters.node);
  return el("aside", { className: "panel stack", ariaLabel: "Query" }, byFields, byItemForm(start, options), counts);
}

function shapingControls(search) {
  const k = el("input", { ariaLabel: "How many", type: "number", min: 1, max: info.limits.max_k, value: search.k, required: true });
  const names = namesOfType("category", "text", "number", "date");
  const distinct = el("select", { ariaLabel: "Only one for each" }, new Option("", ""), ...names.map((name) => new Option(name, name)));
  distinct.value = search.distinct ?? "";
  const passages = el("input", { type: "checkbox", checked: Boolean(search.passages) });
  const node = el("div", "cells",
    labelled("How many", k),
    labelled("Only one for each", distinct),
    Object.values(info.columns).includes("text") && el("label", "wide check", passages, "List passages, not whole items"));
  return { node, read: () => ({ k: Number(k.value), distinct: distinct.value || undefined, passages: passages.checked || undefined }) };
}

function byItemForm(start, options) {
  const id = el("input", { ariaLabel: "Item id", placeholder: "id", value: start?.id ?? "", required: true });
  const examples = info.examples.slice(0, EXAMPLES).map((example) =>
    el("a", { className: "chip", href: addressOf("find", { id: example.id }) }, example.id));
  return el("form", { className: "stack", onsubmit: acting(() => go("find", { id: id.value, ...options() })) },
    el("h3", "", "Or start from an item"),
    el("div", "row", id, el("button", "", "Go")),
    el("div", "wrap examples", ...examples));
}

async function cellControl(name, value, start, mayPick) {
  const type = info.columns[name];
  if (type === "picture") return pictureControl(name, start ? start.pictures?.[name] : value);
  const { node, read } = type in PICKERS && mayPick ? PICKERS[type](name, await valuesOf(name), value) : typedCell(name, type, value);
  return { name, node: labelled(name, node, WIDE.includes(type) ? "wide" : ""), read };
}

function typedCell(name, type, value) {
  const node = el(type === "text" ? "textarea" : "input", { ariaLabel: name, placeholder: HINTS[type] ?? "", value: text(value) });
  node.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    node.form.requestSubmit();
  };
  return { node, read: () => parse(type, node.value) };
}

function parse(type, typed) {
  const number = (part) => (Number.isFinite(Number(part)) ? Number(part) : part); // the server names what is no number
  if (!typed.trim()) return null;
  if (type === "tokens") return typed.split(",").map((token) => token.trim());
  if (type === "vector") return typed.split(/[\s,[\]]+/).filter(Boolean).map(number);
  return type === "number" ? number(typed) : typed;
}

function pictureControl(name, source) {
  const input = el("input", { type: "file", accept: "image/*" });
  const preview = el("div", "", source && picture(source, "Your picture"));
  const node = el("label", "wide drop", el("span", "", "Drop a picture here, or choose one"), preview, input);
  async function take(file) {
    source = await shrunk(file);
    fill(preview, picture(source, "Your picture"));
    input.form.requestSubmit();
  }
  input.onchange = acting(() => take(input.files[0]));
  node.ondragover = (event) => event.preventDefault();
  node.ondrop = acting((event) => take(event.dataTransfer.files[0]));
  return { name, node, read: () => source ?? null };
}

/** The picture, upright, as a small data address. Any transparency stays, for the server to choose its ground. */
async function shrunk(file) {
  const image = await createImageBitmap(file).catch(() => {
    throw new Error("That is not a picture that this browser can open. Try a JPEG or a PNG.");
  });
  const scale = Math.min(1, PICTURE_SIDE / Math.max(image.width, image.height));
  const canvas = el("canvas", { width: Math.ceil(image.width * scale), height: Math.ceil(image.height * scale) });
  const context = canvas.getContext("2d");
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  const { data } = context.getImageData(0, 0, canvas.width, canvas.height);
  const opaque = data.every((value, place) => place % 4 < 3 || value === 255);
  return canvas.toDataURL(opaque ? "image/jpeg" : "image/webp", 0.9); // a browser without WebP gives PNG
}
