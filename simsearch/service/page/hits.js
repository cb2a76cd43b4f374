// A search's hits in a table, under the query: how close each is, and in which fields.

import { amend } from "./address.js";
import { fieldColumns, idColumn, labelColumns, wordsOf } from "./cells.js";
import { pairDecision, verdictButtons } from "./decisions.js";
import { el, fill } from "./dom.js";
import { info } from "./server.js";
import { sorted, table } from "./table.js";
import { percent } from "./words.js";

const STRONG_EFFECT = 0.25; // of the strongest
const SHORTEST_SHARED_WORD = 3;

/** `query` is an item, or only {fields}. `usual` is the score of an item picked at random. */
export function hitsTable(sections, { query, search, usual, side, verdicts }) {
  const hits = sections.flatMap((section) => section.items);
  const ofHits = (column) => ({ ...column, cell: (item) => (item === query ? [] : column.cell(item)) });
  const { k, where, distinct } = search;
  const fields = fieldColumns([query, ...hits], (item, name) => item !== query && sharedWith(query, name));
  const tone = tones(hits);
  const columns = [
    idColumn({ k, where, distinct }),
    ...labelColumns([query, ...hits]),
    ofHits(closenessColumn(hits, usual)),
    hits.some((hit) => hit.weight) && ofHits(voteColumn()),
    hits.some((hit) => hit.passage) && ofHits({ name: "Best passage", kind: "passage", cell: passage }),
    ...fields.map((column) => ({ ...column, tone: (item) => tone(item, column.name) })),
    (info.writable || verdicts.size > 0) && ofHits(verdictColumn(side, verdicts)),
  ].filter(Boolean);

  const node = el("div", "stack hits");
  const legend = hits.some((hit) => hit.explanation) &&
    el("p", "legend quiet", el("span", "near", "Makes it alike"), el("span", "far", "Sets it apart"));

  function show(sort) {
    const inOrder = sections.map((section) => ({ ...section, items: sorted(section.items, columns, sort) }));
    fill(node, table(columns, [{ className: "query", items: [query] }, ...inOrder], { sort, onSort }), legend);
  }

  function onSort(sort, name) {
    const scrolled = node.querySelector(".frame").scrollLeft;
    amend({ sort });
    show(sort);
    node.querySelector(".frame").scrollLeft = scrolled;
    [...node.querySelectorAll("th button")].find((each) => each.textContent === name).focus();
  }

  show(search.sort);
  return node;
}

function sharedWith(query, name) {
  const asked = wordsOf(info.columns[name] === "text" ? query.fields[name] : "");
  return (word) => word.length >= SHORTEST_SHARED_WORD && asked.has(word);
}

/** Whether a field does much to draw a hit near, or to push it away. */
function tones(hits) {
  const effects = hits.flatMap((hit) => Object.values(hit.explanation ?? {}));
  const least = STRONG_EFFECT * effects.reduce((most, effect) => Math.max(most, Math.abs(effect)), 0);
  return (hit, name) => {
    const effect = hit.explanation?.[name] ?? 0;
    if (Math.abs(effect) <= least) return "";
    return effect > 0 ? "near" : "far";
  };
}

function closenessColumn(hits, usual) {
  const top = Math.max(...hits.map((hit) => hit.score ?? -Infinity));
  const best = top <= 0 ? 0 : Math.max(1, top); // minus a distance, or else a cosine or more
  const title = "100% is the same as the search, and 0% is no closer than an item picked at random";

  function cell({ score }) {
    if (score === undefined) return [];
    const share = usual < best ? Math.max(0, (score - usual) / (best - usual)) : Number(score >= best);
    const node = el("span", { className: "meter", title }, percent(share));
    node.style.setProperty("--share", share);
    return [node];
  }

  return { name: "Closeness", kind: "closeness", value: (hit) => hit.score, cell };
}

function voteColumn() {
  return { name: "Vote", kind: "number", value: (hit) => hit.weight, cell: ({ weight }) => [weight && (weight < 0.01 ? "<1%" : percent(weight))] };
}

function verdictColumn(side, verdicts) {
  const cell = ({ id }) => [verdictButtons(pairDecision(side, id, verdicts.get(id)), "Similar", "Different")];
  return { name: "Verdict", kind: "decision", cell };
}

function passage(hit) {
  if (!hit.passage) return [];
  const letters = [...hit.passage]; // the marks count code points
  const cuts = [0, ...(hit.marks ?? []).flat(), letters.length];
  const pieces = cuts.slice(1).map((end, place) => letters.slice(cuts[place], end).join(""));
  const place = [hit.heading, hit.page ? `page ${hit.page}` : hit.line && `line ${hit.line}`].filter(Boolean).join(" · ");
  return [el("p", "place", place), el("blockquote", "", ...pieces.map((piece, number) => (number % 2 ? el("mark", "", piece) : piece)))];
}
