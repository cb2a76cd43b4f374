// Marking a hit as similar or different. The server holds the marks, and pressing one again withdraws it.

import { button } from "./dom.js";
import { call, info, results } from "./server.js";

/** The marks of one search: whose they are, and the label of each marked item. */
export async function marksFor({ ids, queries }) {
  const marks = { id: ids?.[0], query: queries?.[0], labels: new Map() };
  if (!info.writable) return marks;
  for (const pair of await results("judgements", { id: marks.id, query: marks.query })) {
    const other = pair.id_b === marks.id ? pair.id_a : pair.id_b;
    marks.labels.set(other, Math.sign(pair.label));
  }
  return marks;
}

export function markButtons(marks, id) {
  if (!info.writable) return [];
  const similar = button("Similar", () => toggle(1), "yes");
  const different = button("Different", () => toggle(-1), "no");

  async function toggle(label) {
    const pair = { id_a: marks.id, id_b: id };
    if (marks.labels.get(id) === label) {
      await call("withdraw", { pairs: [pair], query: marks.query });
      marks.labels.delete(id);
    } else {
      await call("feedback", { pairs: [{ ...pair, label }], query: marks.query });
      marks.labels.set(id, label);
    }
    show();
  }

  function show() {
    similar.ariaPressed = String(marks.labels.get(id) === 1);
    different.ariaPressed = String(marks.labels.get(id) === -1);
  }

  show();
  return [similar, different];
}
