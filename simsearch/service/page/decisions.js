// What people decide of a pair or a label. The collection holds it, so a write says what it expects to replace.

import { button, el } from "./dom.js";
import { callAndWarn, info, itemsById, results } from "./server.js";

const NO_VERDICT = { label: 0 };
const CHANGED_MEANWHILE = 409;

const known = new Map(); // so that Undo is still there after Back
const same = (first, second) => JSON.stringify(first) === JSON.stringify(second);

class Decision {
  value;
  #earlier = [];
  #views = [];
  #isBusy = false;

  /** `read()` gives the stored value. `write(value, was)` stores one and gives it back. `ids` are of the items. */
  constructor({ ids, read, write }) {
    Object.assign(this, { ids, read, write });
  }

  get canUndo() {
    return this.#earlier.length > 0;
  }

  /** If that is not what this page left there, somebody else has decided, and there is nothing of ours to undo. */
  found(stored) {
    if (!same(stored, this.value)) this.#earlier = [];
    this.value = stored;
    return this;
  }

  set(value) {
    return this.#change(value, (before) => this.#earlier.push(before));
  }

  undo() {
    return this.#change(this.#earlier.at(-1), () => this.#earlier.pop());
  }

  /** Calls `show` now, and after each change for as long as the node is on the screen. */
  watch(node, show) {
    this.#views.push({ node, show });
    show();
  }

  async #change(value, record) {
    if (this.#isBusy || !value) return;
    this.#isBusy = true;
    const before = this.value;
    try {
      this.value = await this.write(value, before);
      record(before);
    } catch (error) {
      if (error.status === CHANGED_MEANWHILE) this.found(await this.read());
      else if (error.status) await refuseRemoved(this.ids);
      throw error;
    } finally {
      this.#isBusy = false;
      this.#views = this.#views.filter(({ node }) => node.isConnected);
      for (const { show } of this.#views) show();
    }
  }
}

async function refuseRemoved(ids) {
  const items = await itemsById(ids);
  const gone = ids.find((id) => !items.has(id));
  if (gone !== undefined) throw new Error(`Somebody has removed the item “${gone}”, so there is nothing to decide.`);
}

function decision(key, stored, how) {
  const name = JSON.stringify(key);
  if (!known.has(name)) known.set(name, new Decision(how));
  return known.get(name).found(stored);
}

/** By the other item's id, the verdicts on one side: {id} of an item, or {query} for a row. */
export async function verdictsOn(side) {
  const pairs = await results("judgements", side);
  return new Map(pairs.map((pair) => [pair.id_b === side.id ? pair.id_a : pair.id_b, verdictOf(pair)]));
}

export const verdictOf = ({ label, grade }) => ({ label, grade: grade === Math.max(label, 0) ? undefined : grade });

/** Its value is {label}: 1, -1, or 0 for none. A grade that came with it is put back by Undo. */
export function pairDecision(side, other, stored = NO_VERDICT) {
  const ids = side.query ? [other] : [side.id, other].sort();
  const read = async () => (await verdictsOn(side)).get(other) ?? NO_VERDICT;

  async function write(verdict, was) {
    const given = verdict.grade === undefined ? { label: verdict.label } : { grade: verdict.grade };
    const pair = { id_a: side.id, id_b: other, ...(verdict.label && given) };
    await callAndWarn(verdict.label ? "feedback" : "withdraw", { pairs: [pair], query: side.query, was: [was.label] });
    return verdict;
  }

  return decision(["pair", side.query, ...ids], stored, { ids, read, write });
}

/** Its value is {label, confirmed}. */
export function labelDecision(item) {
  const valueOf = ({ label, confirmed }) => ({ label, confirmed });
  const read = async () => valueOf((await itemsById([item.id])).get(item.id));

  async function write(value, was) {
    const body = { ids: [item.id], labels: [value.label], undo: !value.confirmed, was: [[was.label, was.confirmed]] };
    const [[label, confirmed]] = (await callAndWarn("confirm", body)).now;
    return { label, confirmed };
  }

  return decision(["label", item.id], valueOf(item), { ids: [item.id], read, write });
}

/**
 * A button for each choice, {name, value, className}, and Undo. None of them moves when one is pressed.
 * Pressing the chosen one again stores `none(value)`.
 */
export function choiceButtons(decided, choices, { isChosen, none }) {
  const buttons = choices.map(({ name, value, className }) =>
    button(name, () => decided.set(isChosen(value) ? none(decided.value) : value), className));
  const undo = button("Undo", async () => {
    await decided.undo();
    if (!decided.canUndo) buttons[0].focus();
  }, "undo");
  const node = el("div", "choice", ...buttons, undo);
  decided.watch(node, () => {
    buttons.forEach((each, place) => (each.ariaPressed = String(isChosen(choices[place].value))));
    undo.disabled = !decided.canUndo;
  });
  return node;
}

/** `yes` and `no` are the words for the two verdicts. Where nobody may write, the verdict is only shown. */
export function verdictButtons(decided, yes, no) {
  if (!info.writable) return decided.value.label !== 0 && el("span", "tag", decided.value.label > 0 ? yes : no);
  const choices = [{ name: yes, value: { label: 1 }, className: "yes" }, { name: no, value: { label: -1 }, className: "no" }];
  return choiceButtons(decided, choices, { isChosen: ({ label }) => label === decided.value.label, none: () => NO_VERDICT });
}
