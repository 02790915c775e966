// Draws the view that the address names, inside the frame, whenever anything changes.

import { forgetKey, hasKey } from "./api.js";
import { h, render } from "./dom.js";
import { drawFrom, follow, live } from "./live.js";
import { here } from "./place.js";
import { door } from "./ui/door.js";
import { frame } from "./ui/frame.js";
import { pending } from "./ui/parts.js";
import { fleet } from "./views/fleet.js";
import { job } from "./views/job.js";
import { jobs } from "./views/jobs.js";
import { limits } from "./views/limits.js";
import { overview } from "./views/overview.js";
import { routes } from "./views/routes.js";
import { tenant, tenants } from "./views/tenants.js";
import { webhooks } from "./views/webhooks.js";

const tabs = new Map(Object.entries({ overview, limits, routes, tenants, jobs, webhooks, fleet }));
const details = new Map([["job", ["jobs", job]], ["tenant", ["tenants", tenant]]]);

// While this is set, no feed is read, so a bad key is not sent over and over.
let shutOut;
let drawnView;

function page() {
  if (shutOut) return door(shutOut, () => enter(undefined));
  const feed = live("status", {}, 1000);
  if (feed.problem?.status === 401 || feed.problem?.status === 403) {
    enter({ closed: feed.problem.status === 403 && feed.problem.message, expired: hasKey() });
    return null;
  }
  if (!feed.value && !feed.problem) return null;
  const { view, params } = here();
  const [tab, draw] = details.get(view) ?? (tabs.has(view) ? [view, tabs.get(view)] : ["overview", overview]);
  const content = h("div", { key: view }, feed.value ? guarded(() => draw(feed.value, params)) : pending(feed));
  return frame({ tabs: [...tabs.keys()], tab, feed, leave: () => enter({}) }, content);
}

// A view that fails must not leave its last drawing up, looking live.
function guarded(view) {
  try {
    return view();
  } catch (problem) {
    reportError(problem);
    return pending({ problem: new Error("The page cannot read Weir's answer. If Weir has been upgraded, load the page again") });
  }
}

function enter(refusal) {
  shutOut = refusal;
  if (refusal) forgetKey();
  redraw();
}

function draw() {
  drawFrom(() => render(document.getElementById("app"), page()));
  // A new view starts at its top, and so does a screen reader.
  const { view } = here();
  if (drawnView !== undefined && drawnView !== view) {
    scrollTo(0, 0);
    document.querySelector("h1")?.focus({ preventScroll: true });
  }
  drawnView = view;
}

let queued = false;

function redraw() {
  if (queued) return;
  queued = true;
  requestAnimationFrame(() => {
    queued = false;
    draw();
  });
}

follow(redraw);
addEventListener("hashchange", () => {
  if (!getSelection().isCollapsed) getSelection().empty(); // selected text is not updated, and would outlast its page
  draw();
});
addEventListener("changed", redraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
setInterval(redraw, 1000); // data grows stale without any event
draw();
