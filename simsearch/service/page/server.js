// Calls to the server, and what it last said of the collection. URLs are relative, so that any prefix works.

import { $, acting, fill, showError, showWarnings } from "./dom.js";
import { count } from "./words.js";

const TOKEN_KEY = `token of ${location.pathname}`; // one site may serve several collections

export let info;

export async function refreshInfo() {
  info = await call("info");
  fill($("summary"), `${count(info.items, "item")} · model ${info.model}${info.writable ? "" : " · read-only"}`);
}

/** GET without a body, and else POST unless told. */
export async function call(path, body, method = "POST") {
  const response = await send(path, body, method);
  if (response.status === 401) {
    await askForToken();
    return call(path, body, method);
  }
  const reply = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(reply.message ?? `The server could not answer (status ${response.status}).`);
  return reply;
}

export async function results(path, body) {
  const reply = await call(path, body);
  showWarnings(reply.warnings);
  return reply.results;
}

/** The items with some ids, by id. An id goes in the body, since a browser would rewrite ".." in an address. */
export async function itemsById(ids) {
  const distinct = [...new Set(ids)];
  const items = new Map();
  const most = info.limits.max_batch;
  for (let start = 0; start < distinct.length; start += most) {
    const where = { [info.id_column ?? "id"]: distinct.slice(start, start + most) };
    const reply = await call("select", { where, limit: most }); // its warnings are of a filter that the user never wrote
    for (const item of await withPictures(reply.results)) items.set(item.id, item);
  }
  return items;
}

/** Gives each item its thumbnails, by column, as `pictures`. */
export async function withPictures(items) {
  if (!Object.values(info.columns).includes("picture")) return items;
  const pictures = await results("thumbnails", { ids: items.map((item) => item.id) });
  return items.map((item, place) => ({ ...item, pictures: pictures[place] }));
}

async function send(path, body, method) {
  const headers = { "Content-Type": "application/json" };
  const token = sessionStorage.getItem(TOKEN_KEY) ?? "";
  if (/^[!-~]+$/.test(token)) headers.Authorization = `Bearer ${token}`; // no other could be right, or be sent
  try {
    return await fetch(path, body ? { method, headers, body: JSON.stringify(body) } : { headers });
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
