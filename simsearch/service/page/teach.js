// The screen "Teach": the pairs most worth asking about, one at a time.

import { go } from "./address.js";
import { button, el, fill, heading, reveal } from "./dom.js";
import { sideBySide } from "./items.js";
import { call, info, itemsById, results } from "./server.js";
import { count } from "./words.js";

const ROUND = 10;

export async function teachScreen() {
  const pairs = await results("suggest", { n: ROUND });
  const items = await itemsById(pairs.flatMap((pair) => [pair.id_a, pair.id_b]));
  const screen = el("div", "stack centred");
  const answers = []; // 1, -1, or 0 for a pair that was skipped
  let busy = false; // a second key must not answer the same pair again

  const idsAt = (place) => ({ id_a: pairs[place].id_a, id_b: pairs[place].id_b });

  async function answer(label) {
    if (label) await call("feedback", { pairs: [{ ...idsAt(answers.length), label }] });
    answers.push(label);
  }

  async function undo() {
    if (answers.at(-1)) await call("withdraw", { pairs: [idsAt(answers.length - 1)] });
    answers.pop();
  }

  function choice(name, key, action, className) {
    const node = button(name, async () => {
      if (busy) return;
      busy = true;
      await action().finally(() => (busy = false));
      show();
      reveal(screen.firstChild);
    }, className);
    node.ariaKeyShortcuts = key;
    node.append(" ", el("kbd", { ariaHidden: "true" }, key));
    return node;
  }

  function show() {
    const back = answers.length > 0 && choice("Undo", "U", undo);
    const pair = pairs[answers.length];
    if (!pair) return fill(screen, ...ending(answers.filter(Boolean).length, pairs.length, back));
    return fill(screen,
      heading(info.task ? "Are these two of one kind?" : "Are these two the same?"),
      el("p", "quiet", `Pair ${answers.length + 1} of ${pairs.length}. These would teach the model most. Differences are marked.`),
      el("div", "panel", sideBySide([items.get(pair.id_a), items.get(pair.id_b)])),
      el("div", "wrap choices",
        choice("Yes", "Y", () => answer(1), "primary"),
        choice("No", "N", () => answer(-1)),
        choice("Skip", "S", () => answer(0)),
        back));
  }

  show();
  return screen;
}

function ending(answered, asked, back) {
  if (!asked) return [heading("Nothing left to ask"), el("p", "quiet", "Every pair that is in doubt has been judged.")];
  return [
    heading(`${count(answered, "answer")} saved`),
    el("p", "quiet", "The model learns from them when it is retrained. After that, it has better questions to ask."),
    el("div", "wrap", button("Go to retrain", () => go("model"), "primary"), button("More pairs", () => go("teach")), back),
  ];
}
