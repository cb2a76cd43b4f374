// The screen "Duplicates": groups of items that seem to be one thing.

import { addressOf } from "./address.js";
import { button, el, fill, heading } from "./dom.js";
import { sideBySide } from "./items.js";
import { call, info, itemsById, results } from "./server.js";
import { chance, count } from "./words.js";

const PAGE = 10;
const MOST_SIDE_BY_SIDE = 6;

export async function duplicatesScreen({ offset = 0 }) {
  const groups = grouped(await results("dedupe", { singles: false }));
  if (!groups.length) return el("div", "stack centred", heading("No duplicates found"));
  const page = groups.slice(offset, offset + PAGE);
  const items = await itemsById(page.flatMap((members) => members.slice(0, MOST_SIDE_BY_SIDE).map((member) => member.id)));
  const link = (name, start) => el("a", { className: "chip", href: addressOf("duplicates", { offset: start }) }, name);
  return el("div", "stack",
    heading(`${count(groups.length, "group")} of likely duplicates`),
    el("p", "quiet", "The least certain come first, and differences are marked. Nothing is merged or removed."),
    ...page.map((members) => groupCard(members, items)),
    el("div", "wrap", offset > 0 && link("Previous", Math.max(0, offset - PAGE)), offset + PAGE < groups.length && link("Next", offset + PAGE)));
}

/** Each group's most typical member, and then the others from the least certain on. */
function grouped(lines) {
  const groups = new Map(lines.filter((line) => line.id === line.cluster).map((line) => [line.id, [line]]));
  const others = lines.filter((line) => line.id !== line.cluster);
  others.sort((first, second) => first.probability - second.probability);
  for (const line of others) groups.get(line.cluster).push(line);
  return [...groups.values()].sort((first, second) => first[1].probability - second[1].probability);
}

function groupCard(members, items) {
  const [typical, ...others] = members.slice(0, MOST_SIDE_BY_SIDE);
  const hidden = members.length - 1 - others.length;
  const sides = sideBySide([typical, ...others].map((member) => items.get(member.id)));
  const verdicts = others.map((member) => verdictCell(typical.id, member));
  sides.firstChild.append(el("tr", "", el("td", ""), el("td", "quiet", "The most typical"), ...verdicts));
  return el("div", "panel group", sides, hidden > 0 && el("p", "quiet", `And ${count(hidden, "more item")}.`));
}

function verdictCell(typical, member) {
  const node = el("td", { tabIndex: -1 });
  const pair = { id_a: typical, id_b: member.id };

  async function judge(label) {
    await call("feedback", { pairs: [{ ...pair, label }] });
    fill(node, el("div", "wrap", label > 0 ? "Saved: the same." : "Saved: not the same.", button("Undo", undo)));
    node.focus();
  }

  async function undo() {
    await call("withdraw", { pairs: [pair] });
    ask();
    node.focus();
  }

  function ask() {
    const buttons = info.writable && el("div", "wrap", button("Same", () => judge(1)), button("Not the same", () => judge(-1)));
    fill(node, el("p", "quiet", `Chance: ${chance(member.probability)}`), buttons);
  }

  ask();
  return node;
}
