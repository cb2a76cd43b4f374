// Shows the screen that the address names.

import { addressOf, currentPlace, currentStep } from "./address.js";
import { browseScreen } from "./browse.js";
import { $, acting, el, fill, reveal } from "./dom.js";
import { duplicatesScreen } from "./duplicates.js";
import { findScreen } from "./find.js";
import { labelsScreen } from "./labels.js";
import { modelScreen } from "./model.js";
import { progressOf } from "./progress.js";
import { beginScreen, info, refreshInfo, warnings } from "./server.js";
import { teachScreen } from "./teach.js";

const PATIENCE_MS = 300;
const SCREENS = [
  { name: "find", title: "Find", make: findScreen },
  { name: "browse", title: "Browse", make: browseScreen },
  { name: "teach", title: "Teach", make: teachScreen, offered: () => info.writable },
  { name: "duplicates", title: "Duplicates", make: duplicatesScreen },
  { name: "labels", title: "Check labels", make: labelsScreen, offered: () => info.task && info.task !== "regress" },
  { name: "model", title: "Model", make: modelScreen },
];

let turns = 0;
let shownStep = null;

async function showPlace() {
  const turn = ++turns;
  rememberScroll();
  shownStep = null;
  $("screen").ariaBusy = "true"; // what it shows is about to be replaced
  $("screen").inert = true;
  beginScreen();
  const waiting = setTimeout(() => turn === turns && fill($("screen"), el("div", "welcome", progressOf())), PATIENCE_MS);
  let content = null;
  try {
    await refreshInfo();
    if (turn === turns) content = await makeScreen();
  } catch (error) {
    if (turn === turns) throw error;
  } finally {
    clearTimeout(waiting);
    const overtaken = turn !== turns; // by a later address
    if (!overtaken) present(content);
  }
}

function makeScreen() {
  const screens = SCREENS.filter(({ offered }) => !offered || offered());
  const tabs = screens.map(({ name, title }) => el("a", { href: addressOf(name) }, title));
  fill($("tabs"), ...tabs);

  const { screen: name, state } = currentPlace();
  const screen = screens.find((each) => each.name === name) ?? screens[0];
  tabs[screens.indexOf(screen)].ariaCurrent = "page";
  document.title = `${screen.title} · simsearch`;
  return screen.make(state);
}

function present(content) {
  fill($("screen"), content);
  $("screen").ariaBusy = "false";
  $("screen").inert = false;
  if (!content) return;
  const title = content.querySelector("h2");
  (title?.closest(".titled") ?? title)?.after(warnings);
  shownStep = currentStep();
  if (!$("error").hidden) return;
  const scrolled = sessionStorage.getItem(shownStep);
  const start = startOfScreen();
  start?.focus({ preventScroll: true });
  scrollTo(0, Number(scrolled));
  if (start && scrolled === null) reveal(start);
}

/** Where the keyboard goes: to the results or, before there are any, to the form. */
function startOfScreen() {
  return $("screen").querySelector("h2[tabindex]") ?? $("screen").querySelector("input, textarea, select");
}

function rememberScroll() {
  if (shownStep) sessionStorage.setItem(shownStep, scrollY);
}

/** A button says which key presses it. */
function pressByKey(event) {
  const typing = event.target.closest("input, textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const buttons = [...document.querySelectorAll("button[aria-keyshortcuts]")];
  buttons.find((each) => each.ariaKeyShortcuts === event.key.toUpperCase())?.click();
}

history.scrollRestoration = "manual"; // the browser would do it before the screen is there
$("skip").onclick = () => reveal(startOfScreen() ?? $("tabs"));
$("dismiss").onclick = () => ($("error").hidden = true);
addEventListener("keydown", pressByKey);
addEventListener("pagehide", rememberScroll);
addEventListener("hashchange", acting(showPlace));
acting(showPlace)();
