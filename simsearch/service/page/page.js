// Stored text reaches the page only through `el`, as text nodes. URLs are relative, so that any prefix works.

const $ = (id) => document.getElementById(id);
const WIDE = new Set(["text", "tokens", "vector"]);

let info; // the last /info
let shown = null; // {asked, row, options, hits}: the search on screen. `asked` is {ids: [id]} or {queries: [row]}
let searches = 0;
const inputs = new Map();
const marks = new Map();

function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), typeof properties === "string" ? { className: properties } : properties);
  node.append(...children.filter(Boolean));
  return node;
}

const fill = (id, ...children) => $(id).replaceChildren(...children.filter(Boolean));
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const words = (value) => String(value ?? "").split(/([\p{L}\p{N}]{3,})/u); // the odd entries are the words

function text(value) {
  if (Array.isArray(value)) return value.slice(0, 12).map(text).join(", ") + (value.length > 12 ? ", …" : "");
  return typeof value === "number" && !Number.isInteger(value) ? String(+value.toPrecision(6)) : String(value ?? "–");
}

async function call(path, body) {
  const headers = { "Content-Type": "application/json" };
  if ($("token").value) headers.Authorization = `Bearer ${$("token").value}`;
  const reply = await fetch(path, body && { method: "POST", headers, body: JSON.stringify(body) });
  const answer = await reply.json().catch(() => ({}));
  if (reply.ok) return answer;
  if (reply.status === 401 && answer.message) {
    await askForToken();
    return call(path, body);
  }
  throw new Error(answer.message ?? `The server answered ${reply.status}.`);
}

function askForToken() {
  $("token").placeholder = $("token").value ? "That token is wrong" : "This server needs its token for writes";
  $("token").value = "";
  $("unlock").hidden = false;
  $("token").focus();
  return new Promise((resolve) => $("unlock").addEventListener("submit", resolve, { once: true }));
}

/** An event handler that shows what goes wrong. */
const acting = (action) => async (event) => {
  event?.preventDefault();
  $("error").hidden = true;
  try {
    await action();
  } catch (error) {
    Object.assign($("error"), { textContent: error.message, hidden: false });
  }
};

function bar(name, length, kind, ...value) {
  const line = el("div", `bar ${kind}`);
  line.style.width = `${100 * length}%`;
  return [el("span", { title: name }, name), line, el("span", "", ...value)];
}

// The query

function showForm() {
  inputs.clear();
  const labels = Object.entries(info.columns).map(([name, type]) => {
    const placeholder = { tokens: "a | b | c", vector: "0.1, 0.2, …" }[type] ?? type;
    const input = el(type === "text" ? "textarea" : "input", { placeholder });
    input.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      $("ask").requestSubmit();
    };
    inputs.set(name, input);
    return el("label", { className: WIDE.has(type) ? "wide" : "", title: name }, el("span", "", name), input);
  });
  fill("cells", ...labels);
}

function cell(name, typed) {
  if (!typed.trim()) return null;
  if (info.columns[name] === "tokens") return typed.split("|").map((token) => token.trim());
  const number = (part) => (Number.isFinite(+part) ? +part : part); // the server names what is no number
  if (info.columns[name] === "vector") return typed.split(/[\s,[\]]+/).filter(Boolean).map(number);
  return info.columns[name] === "number" ? number(typed) : typed;
}

function searchRow() {
  const row = Object.fromEntries([...inputs].map(([name, input]) => [name, cell(name, input.value)]));
  return search({ queries: [row] }, row);
}

async function searchItem(id) {
  const { fields } = await call(`items/${encodeURIComponent(id)}`);
  for (const [name, input] of inputs) input.value = [fields[name] ?? ""].flat().join(info.columns[name] === "tokens" ? " | " : ", ");
  $("item").value = id;
  await search({ ids: [id] }, fields);
  scrollTo(0, 0);
}

function search(asked, row) {
  $("outcome").hidden = true;
  const where = $("where").value.split(";").filter((condition) => condition.trim());
  return showSearch({ asked, row, options: { k: +$("k").value, where, explain: inputs.size > 1 } });
}

// The neighbours

/** With `before`, the hits of the previous model, each hit says how it moved. */
async function showSearch({ asked, row, options }, before) {
  const turn = ++searches;
  const [{ hits }] = (await call("search", { ...asked, ...options })).results;
  const [verdict] = hits.some((hit) => hit.label !== null) ? (await call("classify", asked)).results : [];
  if (turn !== searches) return; // a later search has overtaken this one
  shown = { asked, row, options, hits };
  const title = !hits.length ? "No item matches" : asked.ids ? `Most like item ${asked.ids[0]}` : "Most like your query";
  const vote = verdict && el("p", "quiet", "Classified as ", el("span", "tag", text(verdict.label ?? "unknown")),
    verdict.label !== null && ` with ${verdict.confidence > 0.99 ? "over 99%" : percent(verdict.confidence)} confidence`);
  fill("heading", el("h2", "", title), vote);
  const ranks = before && new Map(before.map((hit, rank) => [hit.id, rank]));
  const strongest = hits.flatMap((hit) => Object.values(hit.explanation ?? {})).reduce((most, effect) => Math.max(most, Math.abs(effect)), 0);
  fill("hits", ...hits.map((hit, rank) => card(hit, rank, ranks, strongest)));
  const gone = (before ?? []).filter((old) => !hits.some((hit) => hit.id === old.id));
  fill("dropped", gone.length && `No longer among these: ${gone.map((hit) => hit.id).join(", ")}`);
}

function card(hit, rank, ranks, strongest) {
  const top = el("div", "top",
    el("span", "rank quiet", String(rank + 1)),
    el("button", { className: "id", title: "Search from this item", onclick: acting(() => searchItem(hit.id)) }, hit.id),
    hit.label !== null && el("span", { className: "tag", title: text(hit.label) }, text(hit.label)),
    ranks && movement(ranks.get(hit.id), rank),
    el("span", "score quiet", `score ${hit.score.toFixed(3)}`),
    ...(info.writable ? markers(hit) : []));
  const cells = Object.entries(hit.fields).filter(([name]) => name !== info.id_column && name !== info.label_column);
  const fields = cells.map(([name, value]) =>
    el("p", WIDE.has(info.columns[name]) ? "wide" : "", cells.length > 1 && el("span", "quiet", `${name} `), ...marked(name, value)));
  return el("li", hit.explanation ? "hit" : "hit bare", top, el("div", "fields", ...fields), hit.explanation && reasons(hit.explanation, strongest));
}

/** A cell, with the words that the query's text also has picked out. */
function marked(name, value) {
  if (info.columns[name] !== "text" || value === null) return [text(value)];
  const asked = new Set(words(shown.row[name]).map((word) => word.toLowerCase()));
  return words(value).map((part, place) => (place % 2 && asked.has(part.toLowerCase()) ? el("mark", "", part) : part));
}

/** The three columns that draw a hit nearest, and the one that pushes it away most. */
function reasons(explanation, strongest) {
  const effects = Object.entries(explanation).filter(([, effect]) => Math.abs(effect) > strongest / 100).sort((a, b) => b[1] - a[1]);
  const chosen = [...effects.filter(([, effect]) => effect > 0).slice(0, 3), ...effects.filter(([, effect]) => effect < 0).slice(-1)];
  const bars = chosen.flatMap(([name, effect]) =>
    bar(name, Math.abs(effect) / strongest, effect > 0 ? "" : "far", `${effect > 0 ? "+" : "−"}${Math.abs(effect).toFixed(2)}`));
  return el("div", { className: "bars why", title: "What each column adds to the score" }, ...bars);
}

function movement(was, rank) {
  if (was === undefined) return el("span", "move near", "new");
  return was !== rank && el("span", `move ${was > rank ? "near" : "far"}`, `${was > rank ? "▲" : "▼"} ${Math.abs(was - rank)}`);
}

function markers(hit) {
  const { ids, queries } = shown.asked;
  const key = JSON.stringify([shown.asked, hit.id]);
  const buttons = [["Similar", 1], ["Different", -1]].map(([name, label]) =>
    el("button", { className: name.toLowerCase(), ariaPressed: String(marks.get(key) === label), onclick: acting(() => mark(label)) }, name));

  async function mark(label) {
    if (marks.get(key) === label) return;
    await call("feedback", { pairs: [{ id_a: ids?.[0], id_b: hit.id, label }], query: queries?.[0] });
    marks.set(key, label);
    [buttons[0].ariaPressed, buttons[1].ariaPressed] = [String(label > 0), String(label < 0)];
    info.pairs += 1;
    showTeaching();
  }
  return buttons;
}

// The model

/** With `before`, the weights of the previous model, each weight says how it moved. */
async function showModel(before) {
  const columns = JSON.stringify(info?.columns);
  info = await call("info");
  if (columns !== JSON.stringify(info.columns)) showForm();
  $("k").max = info.limits.max_k;
  $("k").value = Math.min($("k").value, info.limits.max_k);
  fill("summary", `${count(info.items, "item")} · ${count(inputs.size, "feature")} · ${info.index} index · ${info.writable ? "writable" : "read-only"}`);
  fill("examples", ...info.examples.map(({ id, label }) =>
    el("button", { type: "button", onclick: acting(() => searchItem(id)) }, id, label !== null && el("span", "quiet", ` ${text(label)}`))));

  const held = info.heldout;
  fill("quality",
    el("p", "", ...(info.learner === "none" ? ["Nothing is learned."] : ["Learned with ", el("b", "", info.learner), "."])),
    held && el("div", "bars", ...bar("plain", held.baseline, "plain", held.baseline.toFixed(3)), ...bar("this model", held.learned, "", held.learned.toFixed(3))),
    held && el("p", "quiet", `${held.metric.toUpperCase()} on ${count(held.count, held.metric === "auc" ? "held-out pair" : "held-out row")}`));

  const weights = Object.entries(info.weights).sort((a, b) => b[1] - a[1]).slice(0, 12);
  fill("weights", ...weights.flatMap(([name, share]) => {
    const change = before ? Math.round(100 * share) - Math.round(100 * before[name]) : 0;
    const moved = change && el("span", change > 0 ? "near" : "far", `${change > 0 ? "▲" : "▼"}${Math.abs(change)} `);
    return bar(name, share / weights[0][1], "", moved, percent(share));
  }));
  showTeaching();
}

function showTeaching() {
  fill("teaching", info.writable
    ? `${count(info.pairs, "pair")} stored. Mark neighbours as similar or different, then retrain.`
    : "This server is read-only. Start it with --writable to mark neighbours and retrain.");
  $("actions").hidden = !info.writable;
  $("rollback").hidden = !info.can_roll_back;
}

/** Retrain or roll back, then show the same search and the weights beside what they were. */
async function changeModel(path, body, report) {
  const say = (...children) => {
    fill("outcome", ...children);
    $("outcome").hidden = !children.length;
  };
  $("retrain").disabled = $("rollback").disabled = true;
  say(el("p", "", "Working… Searches go on meanwhile."));
  let lines = [];
  try {
    const outcome = await call(path, body);
    await showModel(info.weights);
    if (shown) await showSearch(shown, shown.hits);
    lines = report(outcome);
  } finally {
    $("retrain").disabled = $("rollback").disabled = false;
    say(...lines);
    scrollTo(0, 0);
  }
}

const retrain = (force) => changeModel("retrain", { force }, ({ switched, comparison: found }) => [
  el("p", "", el("b", "", switched ? "Switched to the new model." : "Kept the old model.")),
  el("p", "", found
    ? `${found.metric.toUpperCase()} went from ${found.old.toFixed(3)} to ${found.new.toFixed(3)} (±${found.margin.toFixed(3)}) on ${found.count.toLocaleString("en")} held out of both.`
    : "There are too few labels and marks to compare the two on held-out rows."),
  !switched && el("button", { onclick: acting(() => retrain(true)) }, "Switch anyway"),
]);

$("ask").onsubmit = acting(searchRow);
$("by-id").onsubmit = acting(() => searchItem($("item").value));
$("unlock").onsubmit = acting(() => ($("unlock").hidden = true));
$("retrain").onclick = acting(() => retrain(false));
$("rollback").onclick = acting(() => changeModel("rollback", {}, () => [el("b", "", "Back on the previous model.")]));
fill("heading", el("div", "welcome", el("h2", "", "Find what is similar"),
  el("p", "quiet", "Fill in a query or pick an item, to see its nearest neighbours and why they are near.")));
acting(showModel)();
