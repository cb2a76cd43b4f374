// The screen "Browse": the items, a page at a time.

import { addressOf, go } from "./address.js";
import { acting, el, heading, showError } from "./dom.js";
import { filterControls, whereOf } from "./filters.js";
import { cell, itemLink, labelTag, shownNames } from "./items.js";
import { call, info, results, withPictures } from "./server.js";
import { count } from "./words.js";

const PAGE = 25;
const MOST_COLUMNS = 20;

export async function browseScreen({ where = [], offset = 0 }) {
  const filters = filterControls(where);
  const apply = acting(() => go("browse", { where: filters.read() }));
  const form = el("form", { className: "panel wrap browse", onsubmit: apply }, filters.node, el("button", "primary", "Show"));
  const page = await onePage(where, offset).catch((error) => {
    showError(error.message);
    return [];
  });
  return el("div", "stack", form, ...page);
}

async function onePage(conditions, offset) {
  const where = whereOf(conditions);
  const limit = Math.min(PAGE, info.limits.max_batch);
  const [items, { count: total }] = await Promise.all([results("select", { where, limit, offset }), call("count", { where })]);
  if (!items.length) return [heading("No items to show")];
  const link = (name, start) => el("a", { className: "chip", href: addressOf("browse", { where: conditions, offset: start }) }, name);
  const end = offset + items.length;
  return [
    heading(`${offset + 1} to ${end} of ${count(total, "item")}`),
    el("div", "panel scroll", table(await withPictures(items))),
    el("div", "wrap", offset > 0 && link("Previous", Math.max(0, offset - limit)), end < total && link("Next", end)),
  ];
}

function table(items) {
  const names = shownNames(items[0].fields).slice(0, MOST_COLUMNS);
  const titles = [info.id_column ?? "id", ...(info.task ? [info.label_column ?? "label"] : []), ...names];
  const rows = items.map((item) => el("tr", "",
    el("td", "", itemLink(item.id)),
    info.task && el("td", "", labelTag(item.label)),
    ...names.map((name) => el("td", "", el("div", "clipped", ...cell(item, name))))));
  return el("table", "listing", el("tr", "", ...titles.map((title) => el("th", { scope: "col" }, title))), ...rows);
}
