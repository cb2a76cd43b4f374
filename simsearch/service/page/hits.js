// A card for each hit: how close it is, its fields, and why it is here.

import { bar, el } from "./dom.js";
import { fields, itemLink, labelTag } from "./items.js";
import { markButtons } from "./marks.js";
import { percent } from "./words.js";

const CLOSENESS_WORDS = [[0.95, "Nearly the same"], [0.7, "Very close"], [0.4, "Close"], [0.15, "Somewhat close"], [0, "Not close"]];
const REASONS_FOR = 3;
const LEAST_REASON = 0.02; // of the strongest

/** `usual` is the score of an item picked at random, and `options` go with the link to each hit's own search. */
export function hitCards(hits, { query, options, usual, marks }) {
  const best = hits[0].score <= 0 ? 0 : Math.max(1, hits[0].score); // minus a distance, or else a cosine or more
  const effects = hits.flatMap((hit) => Object.values(hit.explanation ?? {}));
  const strongest = effects.reduce((most, effect) => Math.max(most, Math.abs(effect)), 0);
  return hits.map((hit) => {
    const top = el("div", "top", itemLink(hit.id, options), labelTag(hit.label), closeness(hit.score, usual, best), ...markButtons(marks, hit.id));
    const passage = hit.passage && el("blockquote", "", hit.passage);
    const why = hit.explanation && reasons(hit.explanation, strongest);
    return el("li", why ? "panel hit" : "panel hit bare", top, passage, fields(hit, query), why);
  });
}

function closeness(score, usual, best) {
  const share = usual < best ? Math.max(0, (score - usual) / (best - usual)) : Number(score >= best);
  const [, words] = CLOSENESS_WORDS.find(([least]) => share >= least);
  const title = "100% is the same as the search, and 0% is no closer than an item picked at random";
  return el("span", { className: "closeness quiet", title }, `${words} · ${percent(share)}`);
}

/** The fields that draw a hit nearest, and the one that pushes it away most. */
function reasons(explanation, strongest) {
  const effects = Object.entries(explanation).filter(([, effect]) => Math.abs(effect) > strongest * LEAST_REASON);
  effects.sort((first, second) => second[1] - first[1]);
  const alike = effects.filter(([, effect]) => effect > 0).slice(0, REASONS_FOR);
  const unlike = effects.filter(([, effect]) => effect < 0).slice(-1);
  return el("div", "bars why",
    ...alike.flatMap(([name, effect]) => bar(name, effect / strongest, "alike")),
    ...unlike.flatMap(([name, effect]) => bar(name, -effect / strongest, "unlike", "far")));
}
