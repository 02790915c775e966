// What is around every view: the tabs, whether the data is live, the theme and signing out.

import { hasKey } from "../api.js";
import { h } from "../dom.js";
import { capital, clock, sentence } from "../format.js";
import { link } from "../place.js";
import { icon } from "./icon.js";

const staleAfter = 5000;
const themeName = "weir-theme";
const root = document.documentElement;
root.dataset.theme = localStorage.getItem(themeName) ?? "";

// Going back to the system's theme forgets the choice, so that the page follows the system again.
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = other === system ? "" : other;
  localStorage.setItem(themeName, root.dataset.theme);
  dispatchEvent(new Event("changed"));
}

export const brand = () => [h("img", { src: "dashboard/logo.svg", alt: "", width: 26, height: 26 }), "Weir"];

const tool = (shape, label, onclick) => h("button.tool", { type: "button", title: label, "aria-label": label, onclick }, icon(shape));

export function frame({ tabs, tab, feed, leave }, content) {
  // Data is also old just after the tab is shown again, which is no fault and passes at once.
  const stale = feed.value && (feed.problem || (Date.now() - feed.at > staleAfter && performance.now() > feed.due));
  const [tone, pulse] = feed.problem?.status === 0 ? ["bad", "Unreachable"] : feed.problem || stale ? ["warn", "Stale"] : ["good", "Live"];
  document.title = `${capital(tab)} · Weir`;
  return [
    h("button.button.skip", { type: "button", onclick: () => document.querySelector("h1")?.focus() }, "Skip to content"),
    h("header.top",
      h("div.row",
        h("a.brand", { href: link("overview") }, brand()),
        h("nav", { "aria-label": "Views" }, tabs.map((name) => h("a", { href: link(name), "aria-current": name === tab && "page" }, icon(name), capital(name)))),
        h("span.pulse", { class: tone }, pulse),
        tool("theme", "Switch between light and dark", switchTheme),
        hasKey() && tool("leave", "Sign out", leave)),
      stale && h("p.banner", { role: "alert" }, icon("warn"),
        h("span", h("strong", sentence(capital(feed.problem?.message ?? "Weir is slow to answer"))), ` What you see is from ${clock(feed.at)}. This page keeps trying.`))),
    h("main", { class: stale && "stale" }, content),
  ];
}
