// The screen "Check labels": labels that similar items disagree with, to confirm or correct.

import { fieldColumns, idColumn, itemLink, labelColumns, labelTags } from "./cells.js";
import { labelColumn } from "./columns.js";
import { choiceButtons, labelDecision } from "./decisions.js";
import { acting, el, fill, heading, nothing } from "./dom.js";
import { pickOne, pickSome } from "./pickers.js";
import { heldResults, queue } from "./queue.js";
import { info, itemsById, results, valuesOf } from "./server.js";
import { table } from "./table.js";
import { count, text } from "./words.js";

const NEIGHBOURS = 3;

const inWords = (label) => text(label) || "no tag";
const sameLabel = (first, second) => text([first].flat().sort()) === text([second].flat().sort());

export async function labelsScreen(state) {
  const most = info.limits.max_batch;
  const doubts = await heldResults("audit", { n: most }, state);
  const entries = new Map(doubts.map((doubt) => [doubt.id, { ...doubt, key: doubt.id, isDecided: false }]));
  for (const { id, label } of await results("confirmed", { fields: false })) {
    entries.set(id, { id, label, neighbors: [], ...entries.get(id), key: id, isDecided: true });
  }
  if (!entries.size) return nothing("No label looks wrong");

  const { page, tally, recount, onward } = queue("labels", state, [...entries.values()]);
  const [items, known] = await Promise.all([
    itemsById(page.flatMap((doubt) => [doubt.id, ...doubt.neighbors.slice(0, NEIGHBOURS)])),
    valuesOf(labelColumn()),
  ]);
  const cards = page.filter((doubt) => items.has(doubt.id)).map((doubt) => doubtCard(doubt, items, known, recount));
  return el("div", "stack",
    heading(doubts.length ? `${doubts.length < most ? "" : "The first "}${count(doubts.length, "label")} that may be wrong` : "No label looks wrong"),
    doubts.length > 0 && el("p", "quiet", "Similar items are labelled otherwise. The most doubtful come first."),
    tally,
    ...cards,
    onward);
}

function doubtCard(doubt, items, known, recount) {
  const item = items.get(doubt.id);
  const decided = labelDecision(item);
  const neighbours = doubt.neighbors.slice(0, NEIGHBOURS).map((id) => items.get(id)).filter(Boolean);
  const now = el("span", "");
  const [label] = labelColumns([]);
  const columns = [idColumn(), { ...label, cell: (each) => (each === item ? [now] : label.cell(each)) }, ...fieldColumns([item, ...neighbours])];
  const suggestion = "suggested" in doubt ? [" looks like ", ...labelTags(inWords(doubt.suggested))] : [];
  const node = el("div", "stack doubt",
    el("div", "titled", el("p", "", itemLink(doubt.id), ...suggestion), info.writable && choices(doubt, decided)),
    table(columns, [{ className: "query", items: [item] }, { title: "Most like it", items: neighbours }]),
    info.writable && another(decided, known));
  decided.watch(node, () => {
    fill(now, ...labelTags(decided.value.label, decided.value.confirmed));
    doubt.isDecided = decided.value.confirmed;
    recount();
  });
  return node;
}

function choices(doubt, decided) {
  const choice = (words, label) => ({ name: words, value: { label, confirmed: true }, className: "yes" });
  const offered = [choice(`Keep ${inWords(doubt.label)}`, doubt.label)];
  if ("suggested" in doubt) offered.unshift(choice(`Change to ${inWords(doubt.suggested)}`, doubt.suggested));
  return choiceButtons(decided, offered, {
    isChosen: ({ label }) => decided.value.confirmed && sameLabel(label, decided.value.label),
    none: () => ({ label: doubt.label, confirmed: false }),
  });
}

function another(decided, known) {
  const picker = info.task === "tags"
    ? pickSome("Tags", known, decided.value.label, { other: "A new tag…" })
    : pickOne("Another label", known, null, { other: "A new label…" });

  function save() {
    if (picker.read() === null) throw new Error("Choose a label first.");
    return decided.set({ label: picker.read(), confirmed: true });
  }

  const form = el("form", { className: "row top", onsubmit: acting(save) }, picker.node, el("button", "", "Save"));
  return el("details", "another", el("summary", "quiet", "Something else"), form);
}
