// How far the server has come with long work.

import { currentPlace } from "./address.js";
import { el, fill } from "./dom.js";
import { call } from "./server.js";
import { count } from "./words.js";

const POLL_MS = 500;
const ROUTES = { duplicates: "/dedupe", labels: "/audit", teach: "/suggest", model: "/retrain" };
const WORDS = {
  "/dedupe": "Looking for duplicates",
  "/dedupe.csv": "Preparing the file",
  "/audit": "Checking each label against similar items",
  "/suggest": "Choosing the pairs that would teach most",
  "/retrain": "Learning again. Searches go on meanwhile, and you may leave this screen",
};

/** By default, of the present screen's long work. It keeps itself up to date for as long as it is shown. */
export function progressOf(route = ROUTES[currentPlace().screen]) {
  const bar = el("progress", { ariaLabel: "Progress" });
  const detail = el("p", "quiet");
  const node = el("div", "stack progress", el("b", "", `${WORDS[route] ?? "Working on it"}…`), bar, detail);

  async function poll() {
    if (!node.isConnected) return;
    const { jobs } = await call("progress").catch(() => ({ jobs: [] })); // the work's own call tells of a failure
    const job = jobs.find((each) => each.route === route);
    if (job?.total) Object.assign(bar, { max: job.total, value: job.done });
    else bar.removeAttribute("value");
    if (job) fill(detail, "seconds" in job ? `${count(Math.round(job.seconds), "second")} so far` : "Waiting for other work to end");
    setTimeout(poll, POLL_MS);
  }

  if (route) setTimeout(poll);
  return node;
}
