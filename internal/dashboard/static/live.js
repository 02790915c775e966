// Keeps fresh whatever the page was last drawn from, and nothing else. It asks nothing while the tab is hidden.

import { call, query } from "./api.js";

const tick = 250;
let feeds = new Map();
let wanted = new Map();
let changed;

// live gives {value, problem, at} for a path of the admin API. All are undefined until it has answered;
// after a failure, value and at are those of the last success.
export function live(where, params = {}, every = 2000) {
  const address = where + query(params);
  const feed = wanted.get(address) ?? feeds.get(address) ?? { due: 0 };
  wanted.set(address, Object.assign(feed, { every }));
  return feed;
}

// drawFrom runs draw, and from then on follows the feeds that it read.
export function drawFrom(draw) {
  wanted = new Map();
  draw();
  feeds = wanted;
  poll();
}

// follow calls redraw whenever a feed has changed.
export function follow(redraw) {
  changed = redraw;
  setInterval(poll, tick);
  document.addEventListener("visibilitychange", poll);
  addEventListener("acted", () => feeds.forEach((feed) => (feed.due = 0)));
}

function poll() {
  if (document.hidden) return;
  for (const [address, feed] of feeds) if (!feed.asking && feed.due <= performance.now()) refresh(address, feed);
}

async function refresh(address, feed) {
  Object.assign(feed, { asking: true, due: performance.now() + feed.every });
  try {
    Object.assign(feed, { value: await call("GET", address), at: Date.now(), problem: undefined });
  } catch (problem) {
    Object.assign(feed, { problem, due: performance.now() + 2000 });
  }
  feed.asking = false;
  changed();
}
