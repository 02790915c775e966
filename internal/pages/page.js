"use strict";
const find = (selector) => document.querySelector(selector);
const main = find("main"), bar = find("progress"), copy = find("button");
const opened = performance.now();
let due = 0;

function clock(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (seconds < 1) return "Soon";
  if (minutes < 60) return `${minutes}:${String(seconds % 60).padStart(2, "0")}`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} m`;
}

function tick() {
  const countdown = find("#countdown"), now = performance.now();
  bar.hidden = !countdown;
  if (!countdown) return;
  countdown.textContent = clock(Math.ceil((due - now) / 1000));
  bar.value = (now - opened) / Math.max(due - opened, now - opened, 1);
}

function settle() {
  const estimate = performance.now() + 1000 * Number(find("#countdown")?.dataset.seconds ?? 0);
  // Small corrections would only make the clock stutter.
  if (Math.abs(estimate - due) > 1500) due = estimate;
  copy.hidden = !find("#answer") || !navigator.clipboard;
  tick();
}

// The server renders every state, so this only moves what it sent into the page.
function show(page) {
  const next = page.querySelector("main");
  main.dataset.state = next.dataset.state;
  main.toggleAttribute("data-live", next.hasAttribute("data-live"));
  if (document.title !== page.title) document.title = find("h1").textContent = page.title;
  find("section").replaceWith(next.querySelector("section"));
  settle();
}

async function follow() {
  const ticking = setInterval(tick, 250);
  while (main.hasAttribute("data-live")) {
    let rest = document.hidden ? 5000 : 250;
    try {
      const response = await fetch("?hold", { signal: AbortSignal.timeout(60000) });
      show(new DOMParser().parseFromString(await response.text(), "text/html"));
      find("#offline").hidden = true;
      if (!response.ok) rest = 3000;
    } catch {
      find("#offline").hidden = false;
      rest = 3000;
    }
    await new Promise((resume) => setTimeout(resume, rest));
  }
  clearInterval(ticking);
}

copy.addEventListener("click", async () => {
  await navigator.clipboard.writeText(find("#answer").textContent);
  copy.textContent = "Copied";
  setTimeout(() => (copy.textContent = "Copy answer"), 2000);
});
settle();
follow();
