// The screen "Check labels": labels that similar items disagree with, to confirm or correct.

import { acting, button, el, fill, heading } from "./dom.js";
import { fields, itemLink, labelTag } from "./items.js";
import { call, info, itemsById, results } from "./server.js";
import { text } from "./words.js";

const PAGE = 20;
const NEIGHBOURS = 3;
const CONFIRMED = `simsearch confirmed ${location.pathname}`; // confirming changes no item, so this browser remembers it

export async function labelsScreen() {
  const known = confirmed();
  const doubted = await results("audit", { n: Math.min(PAGE + known.size, info.limits.max_batch) });
  const doubts = doubted.filter((doubt) => !known.has(keyOf(doubt))).slice(0, PAGE);
  if (!doubts.length) return el("div", "stack centred", heading("No label looks wrong"));
  const items = await itemsById(doubts.flatMap((doubt) => [doubt.id, ...doubt.neighbors.slice(0, NEIGHBOURS)]));
  return el("div", "stack centred",
    heading("Labels that may be wrong"),
    el("p", "quiet", "Similar items are labelled otherwise. The most doubtful come first."),
    ...doubts.map((doubt) => doubtCard(doubt, items)));
}

function doubtCard(doubt, items) {
  const neighbours = doubt.neighbors.slice(0, NEIGHBOURS).map((id) => items.get(id)).filter(Boolean);
  const lines = neighbours.map((item) => el("div", "neighbour", el("div", "top", itemLink(item.id), labelTag(item.label)), fields(item)));
  return el("div", "panel stack doubt",
    el("div", "wrap", itemLink(doubt.id), "is labelled", labelTag(doubt.label), "but looks like", labelTag(doubt.suggested) || "none"),
    fields(items.get(doubt.id)),
    el("details", "", el("summary", "quiet", "Similar items"), ...lines),
    info.writable && choices(doubt));
}

function choices(doubt) {
  const node = el("div", { className: "wrap", tabIndex: -1 });
  const relabel = (label) => call("items", { items: [{ [info.label_column ?? "label"]: label }], ids: [doubt.id] }, "PATCH");

  function settle(words, takeBack) {
    const undo = async () => {
      await takeBack();
      ask();
      node.focus();
    };
    fill(node, words, button("Undo", undo));
    node.focus();
  }

  async function correct(label) {
    await relabel(label);
    settle(`Changed to “${text(label)}”.`, () => relabel(doubt.label));
  }

  function keep() {
    remember(doubt, true);
    settle("Kept. This browser will not ask again.", () => remember(doubt, false));
  }

  function ask() {
    const other = el("input", { ariaLabel: "Another label", placeholder: info.task === "tags" ? "a | b" : "Another label", required: true });
    const typed = () => (info.task === "tags" ? other.value.split("|").map((tag) => tag.trim()) : other.value.trim());
    fill(node,
      button(`Change to ${text(doubt.suggested) || "none"}`, () => correct(doubt.suggested), "primary"),
      button("Keep as it is", keep),
      el("form", { className: "row", onsubmit: acting(() => correct(typed())) }, other, el("button", "", "Change")));
  }

  ask();
  return node;
}

function keyOf(doubt) {
  return JSON.stringify([doubt.id, doubt.label]);
}

function confirmed() {
  return new Set(JSON.parse(localStorage.getItem(CONFIRMED) ?? "[]"));
}

function remember(doubt, isConfirmed) {
  const keys = confirmed();
  if (isConfirmed) keys.add(keyOf(doubt));
  else keys.delete(keyOf(doubt));
  localStorage.setItem(CONFIRMED, JSON.stringify([...keys]));
}
