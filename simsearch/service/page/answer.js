// What the neighbours say of a query: its label, its tags, or an estimate.

import { labelTags } from "./cells.js";
import { labelColumn } from "./columns.js";
import { bar, el } from "./dom.js";
import { info, results } from "./server.js";
import { amount, chance, numberWriter, text } from "./words.js";

const SURE = 0.8;
const LIKELY = 0.5;
const TALLIED = 4;

/** {panel, voters}. A voter is {id}, and under a class also has `weight`: its share of the vote. */
export async function answerTo(asked, where, start) {
  if (!info.task) return { voters: [] };
  const remark = (words) => ({ panel: el("p", "quiet", words), voters: [] });
  const names = Object.keys(info.columns);
  const row = asked.queries?.[0];
  if (row && Object.keys(row).length * 2 < names.length) return remark(`Fill in more fields to get a suggested ${labelColumn()}.`);
  const whole = row ? { queries: [Object.fromEntries(names.map((name) => [name, row[name] ?? null]))] } : asked;
  const isQuantity = info.task === "regress";
  try {
    const [answer] = await (isQuantity ? results("predict", { ...whole, where }) : results("classify", { ...whole, where, explain: true }));
    const voters = answer.neighbors.map((id, place) => ({ id, weight: answer.weights?.[place] })).filter(({ weight }) => weight !== 0);
    const [main, detail] = isQuantity ? estimate(answer) : vote(answer);
    return { panel: el("div", "panel answer", el("div", "stack", ...main, start && ownLabel(start)), detail), voters };
  } catch (error) {
    return remark(error.message); // such as a filter that leaves no labelled item; the hits still stand
  }
}

function ownLabel({ id, label, confirmed }) {
  if (!text(label)) return el("p", "own quiet", `${id} has no ${labelColumn()} of its own.`);
  const shown = info.task === "regress" ? [el("b", "", numberWriter([label])(label))] : labelTags(label, confirmed);
  return el("p", "own", el("span", "quiet", `Its own ${labelColumn()}: `), ...shown);
}

function estimate({ prediction, low, high }) {
  const main = [el("p", "quiet", `Estimated ${labelColumn()}`), el("p", "estimate", amount(prediction))];
  const range = low !== null && el("div", "stack", el("p", "quiet", "Nine times in ten, it lies within"), el("p", "range", `${amount(low)} to ${amount(high)}`));
  return [main, range];
}

function vote({ label, confidence, probabilities }) {
  const tally = Object.entries(probabilities).sort((first, second) => second[1] - first[1]);
  const shown = tally.slice(0, Math.max(TALLIED, [label].flat().length));
  return [
    [el("p", "quiet", `Suggested ${labelColumn()}`), el("p", "verdict", ...verdict(label, confidence))],
    el("div", "bars chances", ...shown.flatMap(([name, share]) => bar(name, share, chance(share)))),
  ];
}

function verdict(label, confidence) {
  if (!text(label)) return [info.task === "tags" ? "No tag fits." : "Not sure."];
  if (info.task === "tags") return labelTags(label);
  if (confidence < LIKELY) return ["Not sure. The best guess is ", ...labelTags(label)];
  return [confidence < SURE ? "Perhaps " : "Probably ", ...labelTags(label)];
}
