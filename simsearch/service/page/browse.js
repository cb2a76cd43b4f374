// The screen "Browse": the items, a page at a time.

import { addressOf, go } from "./address.js";
import { fieldColumns, idColumn, labelColumns } from "./cells.js";
import { namesOfType } from "./columns.js";
import { acting, el, heading, nothing, showError } from "./dom.js";
import { facets } from "./facets.js";
import { filterControls, whereOf } from "./filters.js";
import { call, info, results, withDetails } from "./server.js";
import { table } from "./table.js";
import { count } from "./words.js";

const PAGE = 25;

export async function browseScreen({ where = [], offset = 0, sort }) {
  const show = (conditions) => go("browse", { where: conditions, sort });
  const [filters, counts, page] = await Promise.all([
    filterControls(where),
    facets(where, show),
    onePage(where, offset, sort).catch((error) => {
      showError(error.message);
      return [];
    }),
  ]);
  const form = el("form", { className: "stack", onsubmit: acting(() => show(filters.read())) },
    el("h3", "", "Which items?"), filters.node, el("button", "primary", "Show"));
  return el("div", "columns", el("aside", { className: "panel stack", ariaLabel: "Filters" }, form, counts), el("section", "stack", ...page));
}

async function onePage(conditions, offset, sort) {
  const where = whereOf(conditions);
  const limit = Math.min(PAGE, info.limits.max_batch);
  const order = sort && (sort[1] < 0 ? `-${sort[0]}` : sort[0]);
  const [found, { count: total }] = await Promise.all([results("select", { where, limit, offset, sort: order }), call("count", { where })]);
  if (!found.length) return [nothing("No items to show")];
  const items = await withDetails(found);
  const columns = [idColumn(), ...labelColumns(items), ...fieldColumns(items)];
  const lists = namesOfType("tokens"); // which have no order
  const sortable = columns.map((column) => (lists.includes(column.name) ? { ...column, value: null } : column));
  const link = (name, start) => el("a", { className: "chip", href: addressOf("browse", { where: conditions, sort, offset: start }) }, name);
  const end = offset + items.length;
  return [
    heading(`${(offset + 1).toLocaleString("en")} to ${end.toLocaleString("en")} of ${count(total, "item")}`),
    table(sortable, [{ items }], { sort, onSort: (next) => go("browse", { where: conditions, sort: next }) }),
    el("div", "wrap", offset > 0 && link("Previous", Math.max(0, offset - limit)), end < total && link("Next", end)),
  ];
}
