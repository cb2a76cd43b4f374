// The screen "Find": a query, its answer, and its hits.

import { answerPanel } from "./answer.js";
import { el, heading, showError } from "./dom.js";
import { whereOf } from "./filters.js";
import { hitCards } from "./hits.js";
import { marksFor } from "./marks.js";
import { queryForm } from "./query-form.js";
import { info, itemsById, results, withPictures } from "./server.js";

const USUAL_K = 10;

export async function findScreen(state) {
  const search = { k: Math.min(USUAL_K, info.limits.max_k), ...state };
  const start = "id" in search ? (await itemsById([search.id])).get(search.id) : null;
  const found = await outcome(search, start).catch((error) => {
    showError(error.message); // the form stays, so that the search can be mended
    return [];
  });
  return el("div", "columns", queryForm(search, start), el("section", "stack", ...found));
}

async function outcome(search, start) {
  if ("id" in search && !start) throw new Error(`There is no item with the id “${search.id}”. Browse shows them all.`);
  if (!start && !search.row) return [welcome()];
  const asked = start ? { ids: [start.id] } : { queries: [search.row] };
  const where = whereOf(search.where);
  const explain = Object.keys(info.columns).length > 1;
  const [{ hits }] = await results("search", { ...asked, where, k: search.k, explain });
  if (!hits.length) return [heading("Nothing found"), el("p", "quiet", whyNothing(where, start))];
  const [usual, answer, marks] = await Promise.all([usualScore(asked), answerPanel(asked, where), marksFor(asked)]);
  const cards = hitCards(await withPictures(hits), { query: start?.fields ?? search.row, options: { k: search.k, where: search.where }, usual, marks });
  return [heading(start ? `Most like ${start.id}` : "Most like your search"), answer, el("ol", "stack hits", ...cards)];
}

function whyNothing(where, start) {
  if (where) return "No item passes the filters. Remove one, or loosen it.";
  const others = info.items - (start ? 1 : 0);
  return others ? "Every field that is compared is empty, so there is nothing to go by." : "There are no other items.";
}

/** What an item picked at random scores with this query. Closeness is measured from there. */
async function usualScore(asked) {
  const ids = info.examples.slice(0, info.limits.max_k).map((example) => example.id);
  const where = { [info.id_column ?? "id"]: ids };
  const [{ hits }] = await results("search", { ...asked, where, k: ids.length, fields: false });
  return hits[hits.length >> 1]?.score;
}

function welcome() {
  return el("div", "welcome",
    el("h2", "", "Find what is similar"),
    el("p", "quiet", "Describe what you are looking for, or pick an item, to see those most like it and why."));
}
