// Routes and their models: lines, degradation, breakers and drills.

import { drillButton, pauseButton, pauseOf } from "../actions.js";
import { h } from "../dom.js";
import { breakerOf, downModels, probe } from "../findings.js";
import { capital, count, duration, money, percent, sentence, some } from "../format.js";
import { live } from "../live.js";
import { link } from "../place.js";
import { icon } from "../ui/icon.js";
import { badge, empty, heading, matches, name, none, search, section, when } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { blockage, step, sum } from "../words.js";
import { firstJob } from "./first-job.js";

export function routes(status, params) {
  const down = downModels(status);
  const waiting = (route) => sum(route.tiers, (line) => line.waiting) > 0 || route.steps.length > 0;
  const shownRoutes = status.routes.filter((r) => matches(params.q, r.name, ...r.models)).sort((a, b) => (status.routes.length > 10 && waiting(b) - waiting(a)) || direct(a) - direct(b));
  const models = status.models.filter((m) => matches(params.q, m.name, m.provider)).sort((a, b) => down.has(b.name) - down.has(a.name));
  const keys = status.breakers.filter((b) => b.level === "key" && b.state !== "closed");
  const drills = live("drills").value?.data.filter((drill) => matches(params.q, drill.model)) ?? [];
  return [
    heading("Routes", "Where work waits, how it is degraded, and which models are taking it.", search("Filter routes and models", "q", params.q)),
    shownRoutes.length > 0 && table("Routes", routeColumns(status, down), shownRoutes, (r) => r.name),
    models.length > 0 && section("Models and breakers", h("small", "Figures are of the last minute"), table("Models", modelColumns(status), models, (m) => m.name)),
    shownRoutes.length + models.length === 0 && (params.q ? empty("Nothing matches", "The filter looks at the names of routes, models and providers.") : firstJob(status, "No model has been used yet")),
    keys.length > 0 && section("Keys that are shut out", null, table("Keys", keyColumns(status), keys, (b) => b.name)),
    drills.length > 0 && section("Drills", h("small", "Before the drill, then during it"), table("Drills", drillColumns(status), drills, (d) => d.id)),
  ];
}

function routeState(status, route, down) {
  if (pauseOf(status, "route", route.name)) return badge("paused", "Paused");
  if (route.models.every((model) => down.has(model))) return badge("bad", "Down");
  if (down.has(route.models[0])) return badge("warn", "Failed over");
  if (route.steps.length > 0) return badge("warn", "Degraded");
  return route.tiers.some((line) => line.waiting > 0) ? badge("busy", "Queueing") : badge("good", "Normal");
}

const line = (l) => (l?.waiting > 0 ? [`${count(l.waiting)} waiting`, h("small", l.blocked ? blockage(l.blocked) : duration(l.wait_seconds))] : none());

// direct tells a model that was asked for by its own name from a route of the config.
const direct = (route) => route.name === route.models[0];

const chain = (models, down) => h("ol.chain", models.map((model, i) =>
  h("li", i > 0 && icon("next"), down.has(model) ? h("span.down", icon("bad"), name(model), h("span.unseen", "(down)")) : name(model))));

const routeColumns = (status, down) => [
  { title: "Route", cell: (r) => [name(r.name), direct(r) && h("small.aside", "model")] },
  { title: "State", kind: "state", cell: (r) => routeState(status, r, down) },
  { title: "Models, in order", kind: "wide", cell: (r) => (direct(r) ? none() : chain(r.models, down)) },
  ...status.queue.tiers.map(({ tier }) => ({ title: capital(tier), kind: "number", cell: (r) => line(r.tiers.find((l) => l.tier === tier)) })),
  { title: "Degraded to", kind: "wide gauge", cell: (r) => (r.steps.length > 0 ? capital(some(r.steps.map(step), 5)) : none()) },
  { title: "Actions", kind: "actions", cell: (r) => pauseButton(status, "route", r.name) },
];

function breakerState(status, model) {
  const breaker = breakerOf(status, model);
  if (breaker) return badge(breaker.state === "open" ? "bad" : "warn", capital(breaker.state));
  return model.blocked ? badge("bad", blockage(model.blocked)) : badge("good", "Closed");
}

const why = (status, breaker) => `${breaker.reason ? `${sentence(capital(breaker.reason))} ` : ""}${probe(status, breaker)}`;
const seconds = (value) => (value > 0 ? duration(value) : none());

const modelColumns = (status) => [
  {
    title: "Model",
    cell: (m) => [h("a", { href: link("limits", { q: m.name }) }, name(m.name)), h("small.aside", name(m.provider)), breakerOf(status, m) && h("small", why(status, breakerOf(status, m)))],
  },
  { title: "Breaker", kind: "state", cell: (m) => breakerState(status, m) },
  ...[["Calls", "calls"], ["As a fallback", "fallbacks"], ["429s", "throttled"], ["Failed", "errors"]].map(([title, field]) => ({ title, kind: "number", cell: (m) => count(m.recent[field]) })),
  { title: "p50", kind: "number", cell: (m) => seconds(m.latency.p50_seconds) },
  { title: "p99", kind: "number", cell: (m) => seconds(m.latency.p99_seconds) },
  { title: "Actions", kind: "actions", cell: (m) => drillButton(status, m.name) },
];

const keyColumns = (status) => [
  { title: "Key", cell: (b) => name(b.name) },
  { title: "Breaker", kind: "state", cell: (b) => badge("bad", capital(b.state)) },
  { title: "Why", kind: "wide", cell: (b) => why(status, b) },
];

const change = (title, field, format) => ({
  title, kind: "number wide",
  cell: (d) => h("span.change", [d.before, d.during].map((figures, i) => [i > 0 && icon("next"), figures.requests > 0 ? format(figures[field]) : none()])),
});

const drillColumns = (status) => [
  { title: "Model", cell: (d) => [name(d.model), h("small", when(d.started_at, status.at))] },
  { title: "State", kind: "state", cell: (d) => badge(d.state === "running" ? "running" : "idle", capital(d.state)) },
  change("Requests", "requests", count),
  change("Error rate", "error_rate", percent),
  change("p99", "p99_seconds", duration),
  change("Cost a request", "cost_per_request_usd", money),
];
