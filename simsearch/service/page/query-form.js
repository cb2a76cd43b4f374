// The form in which a search is put together. A search is {row} or {id}, with `k` and `where`.

import { addressOf, go } from "./address.js";
import { acting, el, fill } from "./dom.js";
import { filterControls } from "./filters.js";
import { isWide, picture } from "./items.js";
import { info } from "./server.js";
import { text } from "./words.js";

const HINTS = { tokens: "a | b | c", vector: "0.1, 0.2, …", date: "2024-12-31" };
const EXAMPLES = 6;
const PICTURE_SIDE = 448; // twice what vision models take, and small enough for the address

/** `start` is the item that the search began from, if any. */
export function queryForm(search, start) {
  const given = start?.fields ?? search.row ?? {};
  const cells = Object.keys(info.columns).map((name) => cellControl(name, given[name], start));
  const filters = filterControls(search.where);
  const k = el("input", { type: "number", min: 1, max: info.limits.max_k, value: search.k, required: true });
  const options = () => ({ k: Number(k.value), where: filters.read() });
  const readRow = () => Object.fromEntries(cells.map((cell) => [cell.name, cell.read()]).filter(([, value]) => value !== null));
  const untouched = JSON.stringify(readRow());

  function submit() {
    const row = readRow();
    if (start && JSON.stringify(row) === untouched) return go("find", { id: start.id, ...options() });
    if (!Object.keys(row).length) throw new Error("Fill in at least one field, or start from an item.");
    return go("find", { row, ...options() });
  }

  const byFields = el("form", { className: "stack", onsubmit: acting(submit) },
    el("h3", "", "What are you looking for?"),
    cells.length > 1 && el("p", "quiet", "Fill in only what you know."),
    el("div", "cells", ...cells.map((cell) => cell.node)),
    filters.node,
    el("div", "row", el("button", "primary", "Search"), el("label", "narrow", "How many", k)));
  return el("aside", { className: "panel stack", ariaLabel: "Query" }, byFields, byItemForm(start, options));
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

function cellControl(name, value, start) {
  const type = info.columns[name];
  if (type === "picture") return pictureControl(name, start ? start.pictures?.[name] : value);
  const shown = type === "tokens" ? [value ?? []].flat().join(" | ") : text(value);
  const input = el(type === "text" ? "textarea" : "input", { placeholder: HINTS[type] ?? "", value: shown });
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    input.form.requestSubmit();
  };
  const node = el("label", { className: isWide(name) ? "wide" : "", title: name }, el("span", "", name), input);
  return { name, node, read: () => parse(type, input.value) };
}

function parse(type, typed) {
  const number = (part) => (Number.isFinite(Number(part)) ? Number(part) : part); // the server names what is no number
  if (!typed.trim()) return null;
  if (type === "tokens") return typed.split("|").map((token) => token.trim());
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
