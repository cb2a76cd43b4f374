// Shows the screen that the address names.

import { addressOf, currentPlace } from "./address.js";
import { browseScreen } from "./browse.js";
import { $, acting, el, fill, reveal } from "./dom.js";
import { duplicatesScreen } from "./duplicates.js";
import { findScreen } from "./find.js";
import { labelsScreen } from "./labels.js";
import { modelScreen } from "./model.js";
import { info, refreshInfo } from "./server.js";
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

async function showPlace() {
  const turn = ++turns;
  fill($("warnings"));
  await refreshInfo();
  if (turn !== turns) return;
  $("screen").ariaBusy = "true"; // what it shows is about to be replaced
  const screens = SCREENS.filter(({ offered }) => !offered || offered());
  const tabs = screens.map(({ name, title }) => el("a", { href: addressOf(name) }, title));
  fill($("tabs"), ...tabs);

  const { screen: name, state } = currentPlace();
  const screen = screens.find((each) => each.name === name) ?? screens[0];
  tabs[screens.indexOf(screen)].ariaCurrent = "page";
  document.title = `${screen.title} · simsearch`;

  const waiting = setTimeout(() => turn === turns && fill($("screen"), el("p", "welcome quiet", "Working on it…")), PATIENCE_MS);
  let content = null;
  try {
    content = await screen.make(state);
  } finally {
    clearTimeout(waiting);
    const overtaken = turn !== turns; // by a later address
    if (!overtaken) {
      fill($("screen"), content);
      $("screen").ariaBusy = "false";
    }
  }
  const title = content.querySelector("h2[tabindex]");
  if (title && turn === turns && $("error").hidden) reveal(title);
}

/** A button says which key presses it. */
function pressByKey(event) {
  const typing = event.target.closest("input, textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const buttons = [...document.querySelectorAll("button[aria-keyshortcuts]")];
  buttons.find((each) => each.ariaKeyShortcuts === event.key.toUpperCase())?.click();
}

addEventListener("keydown", pressByKey);
addEventListener("hashchange", acting(showPlace));
acting(showPlace)();
