// The screen "Model": which model is live, how well it does, and retraining or going back.

import { bar, button, el, fill, heading, reveal } from "./dom.js";
import { call, info, refreshInfo } from "./server.js";
import { count, percent } from "./words.js";

const MOST_WEIGHTS = 12;

export async function modelScreen() {
  const screen = el("div", "stack centred");
  const outcome = el("div", { className: "panel stack outcome", role: "status", tabIndex: -1, hidden: true });

  /** `request` returns what to say afterwards. Whatever happens, the screen then shows the model that is live. */
  async function change(request) {
    for (const each of screen.querySelectorAll("button")) each.disabled = true;
    say(el("p", "", "Working on it. Searches go on meanwhile."));
    let lines = [];
    try {
      lines = await request();
    } finally {
      await refreshInfo().finally(show);
      say(...lines);
    }
  }

  function say(...lines) {
    fill(outcome, ...lines);
    outcome.hidden = !lines.length;
    if (lines.length) reveal(outcome);
  }

  async function retrain(force) {
    const { switched, reason, can_force: canForce } = await call("retrain", { force });
    const anyway = !switched && canForce && el("div", "", button("Switch anyway", () => change(() => retrain(true))));
    return [el("b", "", switched ? "The new model is live." : "Nothing has changed."), el("p", "", reason), anyway];
  }

  async function rollback() {
    const { model } = await call("rollback", { model: info.model });
    return [el("b", "", `Model ${model} is live again.`)];
  }

  function show() {
    const direction = info.previous_model < info.model ? "Go back to" : "Switch to the newer";
    const actions = el("div", "wrap",
      button("Retrain", () => change(() => retrain(false)), "primary"),
      info.can_roll_back && button(`${direction} model ${info.previous_model}`, () => change(rollback)));
    fill(screen,
      heading(`Model ${info.model} is live`),
      outcome,
      el("div", "panel stack",
        el("p", "", info.summary),
        el("p", "quiet", `${count(info.pairs, "pair")} marked as similar or different.`),
        info.retrain_due && el("p", "", `A retrain is due: ${info.retrain_reasons.join("; ")}.`),
        info.writable ? actions : el("p", "quiet", "This server is read-only. Whoever runs it can allow teaching with --writable.")),
      weights(),
      el("p", "quiet", "For programmers: ", el("a", { href: "openapi.json" }, "the routes, in OpenAPI")));
  }

  show();
  return screen;
}

function weights() {
  const shares = Object.entries(info.weights).sort((first, second) => second[1] - first[1]).slice(0, MOST_WEIGHTS);
  if (shares.length < 2) return null;
  const bars = shares.flatMap(([name, share]) => bar(name, share / shares[0][1], percent(share)));
  return el("div", "panel stack", el("h3", "", "What counts most"), el("div", "bars weights", ...bars));
}
