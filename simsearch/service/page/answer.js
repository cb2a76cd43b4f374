// What the neighbours say of a query: its label, its tags, or an estimate.

import { bar, el } from "./dom.js";
import { labelTag } from "./items.js";
import { info, results } from "./server.js";
import { amount, chance, text } from "./words.js";

const SURE = 0.8;
const LIKELY = 0.5;
const TALLIED = 4;

export async function answerPanel(asked, where) {
  if (!info.task) return null;
  const names = Object.keys(info.columns);
  const row = asked.queries?.[0];
  if (row && Object.keys(row).length * 2 < names.length) {
    return el("p", "quiet", `Fill in more fields to get a suggested ${info.label_column ?? "label"}.`);
  }
  const whole = row ? { queries: [Object.fromEntries(names.map((name) => [name, row[name] ?? null]))] } : asked;
  const path = info.task === "regress" ? "predict" : "classify";
  try {
    const [answer] = await results(path, { ...whole, where });
    return el("div", "panel answer", ...(path === "predict" ? estimate(answer) : vote(answer)));
  } catch (error) {
    return el("p", "quiet", error.message); // such as a filter that leaves no labelled item; the hits still stand
  }
}

function estimate({ prediction, low, high }) {
  return [
    el("p", "", `Estimated ${info.label_column ?? "value"}: `, el("b", "", amount(prediction))),
    low !== null && el("p", "quiet", `Nine times in ten, it lies between ${amount(low)} and ${amount(high)}.`),
  ];
}

function vote({ label, confidence, probabilities, neighbors }) {
  const tally = Object.entries(probabilities).sort((first, second) => second[1] - first[1]).slice(0, TALLIED);
  const basis = `From the ${neighbors.length} most similar labelled items. Closer ones count for more.`;
  return [
    el("div", "", el("p", "verdict", ...verdict(label, confidence)), el("p", "quiet", basis)),
    el("div", "bars tally", ...tally.flatMap(([name, share]) => bar(name, share, chance(share)))),
  ];
}

function verdict(label, confidence) {
  if (!text(label)) return [el("b", "", info.task === "tags" ? "No tag fits." : "Not sure.")];
  if (info.task === "tags") return ["Suggested tags: ", ...label.map(labelTag)];
  if (confidence < LIKELY) return [el("b", "", "Not sure."), " The best guess is ", labelTag(label)];
  return [confidence < SURE ? "Perhaps " : "Probably ", labelTag(label)];
}
