// The screen "Model": which model is live, how well it does, and retraining or going back.

import { bar, button, el, fill, heading, reveal, showWarnings } from "./dom.js";
import { progressOf } from "./progress.js";
import { call, info, refreshInfo } from "./server.js";
import { count, percent } from "./words.js";

const MOST_WEIGHTS = 12;

export async function modelScreen() {
  const title = heading();
  const outcome = el("div", { className: "stack", role: "status", tabIndex: -1 });
  const facts = el("div", "stack");
  const screen = el("div", "stack centred", title, outcome, facts);
  let asking = null; // the route
  let shown;

  /** Whatever happens, the screen then shows the model that is live. */
  async function change(path, body) {
    asking = path;
    show();
    reveal(outcome);
    try {
      await call(path, body);
    } finally {
      await refreshInfo().finally(() => {
        asking = null;
        show();
      });
    }
  }

  function lastRetrain({ switched, reason, can_force: canForce, warnings }) {
    const list = el("div", "stack warnings");
    showWarnings(list, warnings);
    const anyway = !switched && canForce && info.writable && el("div", "", button("Switch anyway", () => change("retrain", { force: true })));
    const words = switched ? "The last retrain made this model." : "The last retrain changed nothing.";
    return el("div", "panel stack outcome", el("b", "", words), el("p", "", reason), list, anyway);
  }

  function actions(isBusy) {
    const direction = info.previous_model < info.model ? "Go back to" : "Switch to the newer";
    return el("fieldset", { className: "wrap", disabled: isBusy },
      button("Retrain", () => change("retrain", { force: false }), "primary"),
      info.can_roll_back && button(`${direction} model ${info.previous_model}`, () => change("rollback", { model: info.model })));
  }

  function show() {
    const isRetraining = info.retraining || asking === "retrain";
    const state = JSON.stringify([info.model, info.last_retrain, isRetraining, asking]);
    if (state === shown) return;
    shown = state;
    fill(title, `Model ${info.model} is live`);
    fill(outcome, isRetraining ? el("div", "panel", progressOf("/retrain")) : info.last_retrain && lastRetrain(info.last_retrain));
    const taught = [`${count(info.pairs, "pair")} marked as similar or different`, info.events && count(info.events, "event")];
    fill(facts,
      el("div", "panel stack",
        el("p", "", info.summary),
        el("p", "quiet", `${taught.filter(Boolean).join(", and ")}.`),
        info.retrain_due && el("p", "", `A retrain is due: ${info.retrain_reasons.join("; ")}.`),
        info.writable ? actions(isRetraining || Boolean(asking)) : el("p", "quiet", "This server is read-only. Whoever runs it can allow teaching.")),
      weights(),
      el("p", "quiet", "For programmers: ", el("a", { href: "openapi.json" }, "the routes, in OpenAPI")));
  }

  screen.addEventListener("info", show);
  show();
  return screen;
}

function weights() {
  const shares = Object.entries(info.weights).sort((first, second) => second[1] - first[1]).slice(0, MOST_WEIGHTS);
  if (shares.length < 2) return null;
  const bars = shares.flatMap(([name, share]) => bar(name, share / shares[0][1], percent(share)));
  return el("div", "panel stack", el("h3", "", "What counts most"), el("div", "bars weights", ...bars));
}
