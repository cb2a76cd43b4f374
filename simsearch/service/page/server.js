// Calls to the server, and what it last said of the collection. URLs are relative, so that any prefix works.

import { $, acting, el, fill, showError, showWarnings } from "./dom.js";
import { count } from "./words.js";

const TOKEN_KEY = `token of ${location.pathname}`; // one site may serve several collections
const POLL_MS = 1000;

export let info;
/** The present screen's. A late reply adds to the list of the screen that asked. */
export let warnings;
let counted;
let polling;

export function beginScreen() {
  warnings = el("div", { id: "warnings", className: "stack warnings", ariaLive: "polite" });
  counted = new Map();
}

/** While a retrain runs, whoever began it, this goes on asking. */
export async function refreshInfo() {
  info = await call("info");
  const facts = [count(info.items, "item"), `model ${info.model}`, info.retraining && "retraining", !info.writable && "read-only"];
  fill($("summary"), facts.filter(Boolean).join(" · "));
  $("screen").firstChild?.dispatchEvent(new Event("info"));
  clearTimeout(polling);
  if (info.retraining) polling = setTimeout(() => refreshInfo().catch((error) => showError(error.message)), POLL_MS);
}

/** GET without a body, and else POST. The reply's warnings are left to the caller. */
export async function call(path, body) {
  return (await accepted(path, body)).json();
}

export async function callAndWarn(path, body) {
  const list = warnings;
  const reply = await call(path, body);
  showWarnings(list, reply.warnings);
  return reply;
}

export async function results(path, body) {
  return (await callAndWarn(path, body)).results;
}

export async function download(path, body, name) {
  const href = URL.createObjectURL(await (await accepted(path, body)).blob());
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60 * POLL_MS);
}

export function amongIds(ids) {
  return { [info.id_column ?? "id"]: ids };
}

/** The items with some ids, by id. An id goes in the body, since a browser would rewrite ".." in an address. */
export async function itemsById(ids) {
  const found = await inBatches([...new Set(ids)], async (some) => {
    const reply = await call("select", { where: amongIds(some), limit: some.length }); // its warnings are of our own filter
    return reply.results;
  });
  return new Map((await withDetails(found)).map((item) => [item.id, item]));
}

/** Gives each item `confirmed`, and its thumbnails by column as `pictures`. */
export async function withDetails(items) {
  const ids = items.map((item) => item.id);
  const [pictures, confirmed] = await Promise.all([
    Object.values(info.columns).includes("picture") ? inBatches(ids, (some) => results("thumbnails", { ids: some })) : [],
    info.task ? inBatches(ids, (some) => results("confirmed", { ids: some, fields: false })) : [],
  ]);
  const confirmedIds = new Set(confirmed.map((item) => item.id));
  return items.map((item, place) => ({ ...item, pictures: pictures[place], confirmed: confirmedIds.has(item.id) }));
}

/** A column's commonest values, each as {value, count}, among the items that pass a filter. */
export function valuesOf(by, where = null) {
  const key = JSON.stringify([by, where]);
  if (!counted.has(key)) counted.set(key, call("count", { by, where }).then((reply) => reply.results.filter(({ value }) => value !== null)));
  return counted.get(key);
}

async function inBatches(ids, ask) {
  const lines = [];
  for (let start = 0; start < ids.length; start += info.limits.max_batch) {
    lines.push(...(await ask(ids.slice(start, start + info.limits.max_batch))));
  }
  return lines;
}

/** The response, or else an error with its `status`. */
async function accepted(path, body) {
  const response = await send(path, body);
  if (response.ok) return response;
  if (response.status === 401) {
    await askForToken();
    return accepted(path, body);
  }
  const { message } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(message ?? `The server could not answer (status ${response.status}).`), { status: response.status });
}

async function send(path, body) {
  const headers = { "Content-Type": "application/json" };
  const token = sessionStorage.getItem(TOKEN_KEY) ?? "";
  if (/^[!-~]+$/.test(token)) headers.Authorization = `Bearer ${token}`; // no other could be right, or be sent
  try {
    return await fetch(path, body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers });
  } catch {
    throw new Error("The server does not answer. Check that it is still running, then try again.");
  }
}

function askForToken() {
  showError($("token").value ? "That is not this server's token." : "This needs the server's token. Ask whoever runs it.");
  $("unlock").hidden = false;
  $("token").focus();
  return new Promise((resolve) => {
    const submitted = acting(() => {
      sessionStorage.setItem(TOKEN_KEY, $("token").value.trim()); // until the tab is closed
      $("unlock").hidden = true;
      resolve();
    });
    $("unlock").addEventListener("submit", submitted, { once: true });
  });
}
