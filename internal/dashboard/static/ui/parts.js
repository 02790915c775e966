// The small pieces that views are made of. A tone is good, busy, warn, bad, idle, running or paused.

import { h } from "../dom.js";
import { ago, capital, clock, sentence } from "../format.js";
import { link, refine } from "../place.js";
import { icon } from "./icon.js";

export const badge = (tone, text) => h("span.badge", { class: tone }, icon(tone), text);

// name shows text that someone else chose, so that its writing direction cannot reorder what is around it.
export const name = (text) => h("bdi", text);

export const none = () => h("span.faint.none", "–");

export const when = (time, now) => h("time", { datetime: time, title: `${new Date(time).toDateString()} ${clock(time)}` }, ago(time, now));

// bar is always beside the figure that it draws.
export const bar = (share, tone = "busy") => h("span.bar", { class: tone, "aria-hidden": "true" }, h("i", { style: `width:${(100 * Math.min(1, Math.max(0, share || 0))).toFixed(1)}%` }));

export const button = (text, onclick, about) => h("button.button", { type: "button", onclick, "aria-label": about && `${text} ${about}` }, text);

export const heading = (title, note, ...tools) => h("header.heading", h("div", h("h1", { tabindex: -1 }, title), note && h("p", note)), h("div.tools", tools));

export const section = (title, tools, ...body) => h("section", { key: title, "aria-label": title }, h("header.subheading", h("h2", title), h("div.tools", tools)), body);

export const more = (href, text) => h("a.more", { href }, text, icon("next"));

export const empty = (title, ...body) => h("div.card.empty", { key: "empty" }, h("h3", title), body.map((part) => (typeof part === "string" ? h("p", part) : part)));

export const facts = (pairs) => h("dl.facts", pairs.filter((pair) => pair?.[1]).map(([term, value]) => h("div", { key: term }, h("dt", term), h("dd", value))));

// choice sets a filter of the view to one of options, each [value, text].
export const choice = (label, param, current, options) =>
  h("div.choice", { role: "group", "aria-label": label },
    options.map(([value, text]) => h("button", { type: "button", "aria-pressed": String(value === (current ?? "")), onclick: () => refine({ [param]: value, page: "", after: "" }) }, text)));

// search sets a filter of the view as the user types.
export const search = (label, param, current) =>
  h("input.search", {
    type: "search", name: param, placeholder: label, "aria-label": label, value: current ?? "", autocomplete: "off", autocapitalize: "off", spellcheck: "false",
    oninput: (event) => refine({ [param]: event.target.value, page: "", after: "" }),
  });

export const matches = (wanted = "", ...texts) => texts.some((text) => text?.toLowerCase().includes(wanted.trim().toLowerCase()));

// pending stands in for a feed that has given nothing yet.
export const pending = (feed) => (feed.problem ? empty("This cannot be shown", sentence(capital(feed.problem.message))) : h("p.loading", { key: "loading" }, "Loading…"));

// loaded draws a feed's value, and says so if it could not be brought up to date.
export const loaded = (feed, draw) => (feed.value
  ? [feed.problem && h("p.notice.warn", icon("warn"), `As of ${clock(feed.at)}: ${sentence(feed.problem.message)}`), draw(feed.value)]
  : pending(feed));

export const back = (view) => h("a.more", { href: link(view) }, icon("back"), `All ${view}`);

export const tenantLink = (tenant) => h("a", { href: link("tenant", { name: tenant }) }, tenant);

export const tile = (title, figure, note, ...rest) => h("div.card.tile", { key: title }, h("h3", title), h("p.figure", figure), h("p.faint", note), rest);
