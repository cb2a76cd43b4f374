// Working through a long list a page at a time. Each entry is reached once, whatever is decided or skipped on the way.

import { addressOf, amend, currentPlace, go } from "./address.js";
import { button, el, fill, showWarnings } from "./dom.js";
import { call, warnings } from "./server.js";

const PAGE = 10;
const held = new Map();

/** The keys that this tab has been shown and has left. They outlast a reload. */
export function passedOn(screen) {
  const name = `passed on ${screen} of ${location.pathname}`;
  const keys = new Set(JSON.parse(sessionStorage.getItem(name) ?? "[]"));
  const saving = (change) => (key) => {
    change(key);
    sessionStorage.setItem(name, JSON.stringify([...keys]));
  };
  return { keys, add: saving((key) => keys.add(key)), remove: saving((key) => keys.delete(key)), clear: saving(() => keys.clear()) };
}

/** A costly list, which is asked for once when its screen is entered, and not for each page. */
export async function heldResults(path, body, state) {
  const list = warnings;
  if (!Object.keys(state).length || !held.has(path)) held.set(path, await call(path, body));
  showWarnings(list, held.get(path).warnings);
  return held.get(path).results;
}

/**
 * An entry is {key, isDecided}. The address names those on the page, or else with `decided`, a place among the decided.
 * Gives the page's entries, a count that `recount` keeps true, and the controls that lead on.
 */
export function queue(screen, state, entries) {
  const passed = passedOn(screen);
  const undecided = () => entries.filter((entry) => !entry.isDecided);
  const waiting = () => undecided().filter((entry) => !passed.keys.has(entry.key));
  const decided = () => entries.filter((entry) => entry.isDecided);
  const link = (name, place) => el("a", { href: addressOf(screen, place) }, name);
  const isReview = "decided" in state;

  let page = isReview ? decided().slice(state.decided, state.decided + PAGE) : entries.filter((entry) => state.shown?.includes(entry.key));
  if (!page.length && !isReview) page = waiting().slice(0, PAGE);
  if (!isReview && currentPlace().screen === screen) amend({ shown: page.map((entry) => entry.key) });

  function next() {
    if (isReview) return go(screen, state.decided + PAGE < decided().length ? { decided: state.decided + PAGE } : { shown: [] });
    for (const entry of page) passed.add(entry.key);
    return go(screen, { shown: [] });
  }

  function again() {
    passed.clear();
    go(screen, { shown: [] });
  }

  const tally = el("p", { className: "tally", role: "status" });
  function recount() {
    const skipped = undecided().length - waiting().length;
    fill(tally,
      isReview ? link(`${waiting().length.toLocaleString("en")} left`, { shown: [] }) : el("b", "", `${waiting().length.toLocaleString("en")} left`),
      skipped > 0 && button(`${skipped.toLocaleString("en")} skipped`, again, "link"),
      decided().length > 0 && link(`${decided().length.toLocaleString("en")} decided`, { decided: 0 }));
  }

  recount();
  return { page, tally, recount, onward: page.length > 0 && el("div", "", button("Next", next, "primary")) };
}
