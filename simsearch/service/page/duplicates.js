// The screen "Duplicates": groups of items that seem to be one thing.

import { idColumn, labelColumns } from "./cells.js";
import { pairDecision, verdictButtons, verdictOf } from "./decisions.js";
import { againstTheRest } from "./differences.js";
import { button, el, fill, heading, nothing } from "./dom.js";
import { progressOf } from "./progress.js";
import { heldResults, queue } from "./queue.js";
import { download, itemsById, results } from "./server.js";
import { table } from "./table.js";
import { chance, count } from "./words.js";

const MEMBERS_AT_ONCE = 20;

export async function duplicatesScreen(state) {
  const lines = await heldResults("dedupe", { singles: false }, state);
  if (!lines.length) return nothing("No duplicates found");
  const verdicts = byItem(await results("judgements", {}));
  const groups = grouped(lines).map((members) => groupOf(members, verdicts));
  const { page, tally, recount, onward } = queue("duplicates", state, groups);
  const cards = await Promise.all(page.map((group) => groupCard(group, recount)));
  return el("div", "stack",
    el("div", "titled", heading(`${count(groups.length, "group")} of likely duplicates`), downloads()),
    el("p", "quiet", "The least certain come first, and what differs from the rest is marked. Nothing is merged or removed."),
    tally,
    ...cards,
    onward);
}

function downloads() {
  const busy = el("div", "stack");

  async function save(merged, name) {
    fill(busy, progressOf("/dedupe.csv"));
    await download("dedupe.csv", { merged }, name).finally(() => fill(busy));
  }

  return el("div", "wrap",
    button("Download the groups", () => save(false, "groups.csv")),
    button("Download the merged list", () => save(true, "merged.csv")),
    busy);
}

/** For each item, its verdicts by the other item. */
function byItem(pairs) {
  const verdicts = new Map();
  const add = (id, other, pair) => verdicts.set(id, (verdicts.get(id) ?? new Map()).set(other, verdictOf(pair)));
  for (const pair of pairs.filter((each) => !each.fields)) {
    add(pair.id_a, pair.id_b, pair);
    add(pair.id_b, pair.id_a, pair);
  }
  return verdicts;
}

/** Each group's most typical member, and then the others from the least certain on. */
function grouped(lines) {
  const groups = new Map(lines.filter((line) => line.id === line.cluster).map((line) => [line.id, [line]]));
  const others = lines.filter((line) => line.id !== line.cluster);
  others.sort((first, second) => first.probability - second.probability);
  for (const line of others) groups.get(line.cluster).push(line);
  return [...groups.values()].sort((first, second) => first[1].probability - second[1].probability);
}

/** A member is tied to the most typical one, unless a chain of confirmed pairs already leads there through another. */
function groupOf(members, verdicts) {
  const [typical, ...others] = members;
  const partners = new Map([[typical.id, null]]);
  for (const id of partners.keys()) {
    for (const [other, { label }] of verdicts.get(id) ?? []) if (label > 0 && !partners.has(other)) partners.set(other, id);
  }
  const decisions = new Map(others.map(({ id }) => {
    const partner = partners.get(id) ?? typical.id;
    return [id, pairDecision({ id: partner }, id, verdicts.get(partner)?.get(id))];
  }));
  return {
    key: members.map(({ id }) => id).sort()[0], // which is most typical may change with a verdict
    members,
    decisions,
    get isDecided() {
      return [...decisions.values()].every((decided) => decided.value.label);
    },
  };
}

async function groupCard({ members, decisions }, recount) {
  const node = el("div", "stack group");

  function verdictCell({ id }) {
    if (!decisions.has(id)) return [el("span", "quiet", "The most typical")];
    decisions.get(id).watch(node, recount);
    return [verdictButtons(decisions.get(id), "Same", "Not the same")];
  }

  async function show(most) {
    const shown = members.slice(0, most);
    const found = await itemsById(shown.map(({ id }) => id));
    const items = shown.filter(({ id }) => found.has(id)).map((member) => ({ ...member, ...found.get(member.id) }));
    const columns = [
      idColumn(),
      { name: "Chance", kind: "chance", cell: (item) => [decisions.has(item.id) && chance(item.probability)] },
      ...labelColumns(items),
      ...againstTheRest(items),
      { name: "Verdict", kind: "decision", cell: verdictCell },
    ];
    const more = members.length > most && el("div", "", button("Show more of them", () => show(5 * most)));
    fill(node, el("h3", "", `A group of ${members.length}`), table(columns, [{ items }]), more);
  }

  await show(MEMBERS_AT_ONCE);
  return node;
}
