// The screen "Find": a query, its answer, and its hits.

import { answerTo } from "./answer.js";
import { verdictsOn } from "./decisions.js";
import { el, heading, nothing, showError } from "./dom.js";
import { whereOf } from "./filters.js";
import { hitsTable } from "./hits.js";
import { queryForm } from "./query-form.js";
import { amongIds, call, info, itemsById, results, withDetails } from "./server.js";
import { count } from "./words.js";

const USUAL_K = 10;

export async function findScreen(state) {
  const search = { k: Math.min(USUAL_K, info.limits.max_k), ...state };
  const start = "id" in search ? (await itemsById([search.id])).get(search.id) : null;
  const [form, found] = await Promise.all([
    queryForm(search, start),
    outcome(search, start).catch((error) => {
      showError(error.message.replace(/^row 0, column/i, "The field").replace(/^row 0/i, "Your search")); // the form stays, so that the search can be mended
      return [];
    }),
  ]);
  return el("div", "columns", form, el("section", "stack", ...found));
}

async function outcome(search, start) {
  if ("id" in search && !start) throw new Error(`There is no item with the id “${search.id}”. Browse shows them all.`);
  if (!start && !search.row) return [welcome()];
  const asked = start ? { ids: [start.id] } : { queries: [search.row] };
  const side = start ? { id: start.id } : { query: search.row };
  const where = whereOf(search.where);
  const { k, distinct, passages } = search;
  const [{ hits }] = await results("search", { ...asked, where, k, distinct, passages, explain: hasManyColumns() });
  if (!hits.length) return [nothing("Nothing found", whyNothing(where, start))];

  const isShaped = distinct || passages; // such a list could not show who voted
  const [usual, verdicts, { panel, voters }] = await Promise.all([
    usualScore(asked),
    verdictsOn(side),
    isShaped ? { voters: [] } : answerTo(asked, where, start),
  ]);
  const query = start ?? { fields: search.row, pictures: search.row };
  const sections = await sectionsOf(hits, voters, asked);
  return [heading(start ? `Most like ${start.id}` : "Most like your search"), panel, hitsTable(sections, { query, search, usual, side, verdicts })];
}

const hasManyColumns = () => Object.keys(info.columns).length > 1;

/** An answer stands above the very items that it came from. A search may rank others first, and those follow. */
async function sectionsOf(hits, voters, asked) {
  const voted = new Set(voters.map(({ id }) => id));
  const byId = new Map(hits.map((hit) => [hit.id, hit]));
  const lacking = [...voted].filter((id) => !byId.has(id));
  for (const hit of await scoresWith(asked, lacking, { explain: hasManyColumns() })) byId.set(hit.id, hit);
  const items = await itemsById([...voted]);
  const behind = voters.filter(({ id }) => items.has(id)).map((voter) => ({ ...byId.get(voter.id), ...items.get(voter.id), ...voter }));
  const role = info.task === "regress" ? "that the estimate rests on" : "that voted";
  return [
    { title: `The ${count(behind.length, "item")} ${role}`, className: "voters", items: behind },
    { title: behind.length > 0 && "Also similar", className: "others", items: await withDetails(hits.filter((hit) => !voted.has(hit.id))) },
  ];
}

async function scoresWith(asked, ids, options = {}) {
  if (!ids.length) return [];
  const k = Math.min(ids.length, info.limits.max_k);
  const reply = await call("search", { ...asked, where: amongIds(ids), k, fields: false, ...options });
  return reply.results[0].hits;
}

/** What an item picked at random scores with this query. Closeness is measured from there. */
async function usualScore(asked) {
  const hits = await scoresWith(asked, info.examples.map((example) => example.id));
  return hits[hits.length >> 1]?.score;
}

function whyNothing(where, start) {
  if (where) return "No item passes the filters. Remove one, or loosen it.";
  const others = info.items - (start ? 1 : 0);
  return others ? "Every field that is compared is empty, so there is nothing to go by." : "There are no other items.";
}

function welcome() {
  return el("div", "welcome stack",
    el("h2", "", "Find what is similar"),
    el("p", "quiet", "Describe what you are looking for, or pick an item, to see those most like it and why."));
}
