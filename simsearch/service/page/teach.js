// The screen "Teach": the pairs most worth asking about, one at a time.

import { go } from "./address.js";
import { idColumn, labelColumns } from "./cells.js";
import { pairDecision, verdictsOn } from "./decisions.js";
import { againstEachOther } from "./differences.js";
import { button, el, fill, heading } from "./dom.js";
import { passedOn } from "./queue.js";
import { info, itemsById, results } from "./server.js";
import { count } from "./words.js";

const ROUND = 10;

let round = null; // it outlasts a visit to another screen

const keyOf = (pair) => JSON.stringify([pair.id_a, pair.id_b].sort());

export async function teachScreen() {
  const skipped = passedOn("teach");
  if (!round || round.place >= round.pairs.length) round = await newRound(skipped.keys);
  const { pairs, steps } = round;
  const title = heading();
  const body = el("div", "stack");
  const choices = { Y: choice("Yes", "Y", () => answer(1), "primary"), N: choice("No", "N", () => answer(-1)), S: choice("Skip", "S", skip) };
  const back = choice("Undo", "U", undo);
  let decided = null;
  let isBusy = false; // a second key must not answer the same pair again

  async function answer(label) {
    await decided.set({ label });
    steps.push({ place: round.place++, decided });
  }

  function skip() {
    skipped.add(keyOf(pairs[round.place]));
    steps.push({ place: round.place++ });
  }

  async function undo() {
    const step = steps.at(-1);
    try {
      await step.decided?.undo();
    } finally {
      if (!step.decided?.canUndo) steps.pop(); // undone, or somebody else's by now
    }
    skipped.remove(keyOf(pairs[step.place]));
    round.place = step.place;
  }

  function choice(name, key, action, className) {
    const node = button(name, async () => {
      if (isBusy) return;
      isBusy = true;
      try {
        await action();
      } finally {
        await show().finally(() => (isBusy = false));
      }
    }, className);
    node.ariaKeyShortcuts = key;
    node.append(" ", el("kbd", { ariaHidden: "true" }, key));
    return node;
  }

  /** Passes over the pairs that somebody has answered, or has removed an item of, since the round began. */
  async function nextOpenPair() {
    for (; round.place < pairs.length; round.place++) {
      const { id_a: id, id_b: other } = pairs[round.place];
      const [items, verdicts] = await Promise.all([itemsById([id, other]), verdictsOn({ id })]);
      if (items.size === 2 && !verdicts.has(other)) return [items.get(id), items.get(other)];
    }
    return null;
  }

  async function show() {
    const items = await nextOpenPair();
    for (const each of Object.values(choices)) each.disabled = !items;
    back.disabled = !steps.length;
    if (!items) return end();
    decided = pairDecision({ id: items[0].id }, items[1].id);
    fill(title, info.task ? "Are these two of one kind?" : "Are these two the same?");
    return fill(body,
      el("p", { className: "quiet", role: "status" }, `Pair ${round.place + 1} of ${pairs.length}. These would teach the model most. Differences are marked.`),
      sideBySide(items));
  }

  function end() {
    function again() {
      skipped.clear();
      go("teach");
    }

    const unskip = skipped.keys.size > 0 && button(`Ask the ${skipped.keys.size} skipped again`, again);
    fill(title, pairs.length ? `${count(steps.filter((step) => step.decided).length, "answer")} saved` : "Nothing left to ask");
    fill(body,
      el("p", "quiet", "The model learns from the answers when it is retrained. After that, it has better questions to ask."),
      el("div", "wrap", button("Go to retrain", () => go("model"), "primary"), pairs.length > 0 && button("More pairs", () => go("teach")), unskip));
  }

  await show();
  return el("div", "stack centred teach", title, body, el("div", "choices", ...Object.values(choices), back));
}

async function newRound(skipped) {
  const suggested = await results("suggest", { n: Math.min(ROUND + skipped.size, info.limits.max_batch) });
  return { pairs: suggested.filter((pair) => !skipped.has(keyOf(pair))).slice(0, ROUND), place: 0, steps: [] };
}

/** A field to each row, which suits two items on any screen. */
function sideBySide(items) {
  const rows = [idColumn(), ...labelColumns(items), ...againstEachOther(items)].map((column) =>
    el("tr", "", el("th", { scope: "row" }, column.name), ...items.map((item) => el("td", column.tone?.(item), ...column.cell(item)))));
  return el("div", "frame", el("table", "sides", ...rows));
}
