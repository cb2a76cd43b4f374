// Choosing among a column's values, so that a slip of the finger makes no new one.

import { button, el, fill } from "./dom.js";
import { text } from "./words.js";

const TYPED = "typed";

/** `counts` are from `valuesOf`. `read` gives the value, or null. Another can be typed only after choosing `other`. */
export function pickOne(name, counts, chosen, { none = "", other = "Something else…" } = {}) {
  const values = counts.map(({ value }) => value);
  if (text(chosen) && !values.some((value) => text(value) === text(chosen))) values.push(chosen);
  values.sort((first, second) => text(first).localeCompare(text(second), "en", { numeric: true }));
  const options = values.map((value, place) => new Option(text(value), place, false, text(value) === text(chosen)));
  const menu = el("select", { ariaLabel: name });
  fill(menu, new Option(none, ""), ...options, new Option(other, TYPED));
  const typed = el("input", { ariaLabel: `${name}, typed`, hidden: true });
  menu.onchange = () => (typed.hidden = menu.value !== TYPED);
  const read = () => (menu.value === TYPED ? typed.value.trim() || null : values[menu.value] ?? null);
  return { node: el("div", "picker", menu, typed), menu, read };
}

/** `read` gives a list. */
export function pickSome(name, counts, chosen, { other } = {}) {
  let picked = [chosen ?? []].flat();
  const chips = el("div", "wrap");
  const next = pickOne(name, counts, null, { none: "Add…", other });

  function read() {
    const value = next.read();
    const added = next.menu.value === TYPED ? text(value).split(/[,|;]/).map((part) => part.trim()) : [value];
    return [...new Set([...picked, ...added.filter(text)])];
  }

  function show() {
    fill(chips, ...picked.map((value) => {
      const chip = button(`${text(value)} ×`, () => {
        picked = picked.filter((each) => each !== value);
        show();
        next.menu.focus();
      }, "tag");
      chip.ariaLabel = `Remove ${text(value)}`;
      return chip;
    }));
  }

  const add = button("Add", () => {
    picked = read();
    next.node.lastChild.value = next.menu.value = "";
    next.menu.onchange();
    show();
  });
  add.ariaLabel = `Add to ${name}`;
  show();
  return { node: el("div", "picker", el("div", "row top", next.node, add), chips), read };
}
