// One job, and the timeline of its attempts.

import { jobButton } from "../actions.js";
import { path } from "../api.js";
import { h } from "../dom.js";
import { between, capital, clock, count, duration, money, unit } from "../format.js";
import { live } from "../live.js";
import { icon } from "../ui/icon.js";
import { back, bar, facts, heading, loaded, name, section, tenantLink } from "../ui/parts.js";
import { spaced } from "../words.js";
import { jobBadge, waitOf } from "./jobs.js";

export const job = (status, { tenant = "", id = "" }) => [back("jobs"), loaded(live(path`jobs/${tenant}/${id}`), (j) => [
  heading([h("span.id", j.id), " ", jobBadge(j)], null, jobButton(j)),
  h("div.split",
    section("Timeline", null, h("ol.card.timeline", events(j))),
    h("div.stack",
      section("Details", null, h("div.card.padded", facts([
        ["Tenant", tenantLink(j.tenant)], ["Route", j.route && name(j.route)], ["Tier", capital(j.priority)],
        ["Submitted", `${new Date(j.created_at).toDateString().slice(4, 10)}, ${clock(j.created_at)}`],
        ["Answered by", j.served_by && name(j.served_by.model)], ["Degraded", j.degraded?.join(", ")], ["Cost", j.cost_usd && money(j.cost_usd)],
        ...Object.entries(j.notified ?? {}).map(([channel, state]) => [capital(channel), capital(state)]),
      ]))),
      j.metadata && section("Metadata", null, h("div.card.padded", facts(Object.entries(j.metadata).map(([term, value]) => [term, name(value)])))))),
])];

const event = (key, tone, title, time, ...body) => h("li", { key, class: tone }, icon(tone), h("div", h("header", h("h3", title), time && h("time", clock(time))), body));

function events(j) {
  let free = j.created_at;
  const attempts = (j.timeline ?? []).map((attempt, i) => {
    const waited = between(free, attempt.started_at);
    free = +new Date(attempt.started_at) + attempt.duration_ms;
    return attemptEvent(attempt, waited, i);
  });
  const tone = { completed: "good", failed: "bad", expired: "warn" }[j.status] ?? "idle";
  return [
    event("submitted", "idle", "Submitted", j.created_at),
    attempts,
    j.wait && event("waiting", "busy", `Waiting${j.wait.position ? `, at place ${count(j.wait.position)}` : ""}`, null, h("p.faint", waitOf(j), j.wait.reason && [": ", name(j.wait.reason)])),
    j.finished_at && event("ended", tone, `${capital(j.status)} after ${duration(between(j.created_at, j.finished_at))}`, j.finished_at,
      j.error && h("p.said", h("code", j.error.code), " ", name(j.error.message))),
  ];
}

function attemptEvent(attempt, waited, key) {
  const tone = { succeeded: "good", running: "running", rate_limited: "warn", interrupted: "idle" }[attempt.outcome] ?? "bad";
  return event(key, tone, `Attempt ${attempt.number}: ${spaced(attempt.outcome)}${attempt.status ? ` (${attempt.status})` : ""}`, attempt.started_at,
    h("p.faint", name(attempt.model), ", account ", name(attempt.account), ` · waited ${duration(waited)}`,
      attempt.outcome !== "running" && ` · took ${duration(attempt.duration_ms / 1000)}`, attempt.retry_after_ms && ` · told to wait ${duration(attempt.retry_after_ms / 1000)}`),
    attempt.error && h("p.said", name(attempt.error)),
    attempt.limits && h("ul.headers", { "aria-label": "Limit headers" }, attempt.limits.map(header)));
}

// A limit of 0, a remainder of -1 and a reset of 0 were not in the headers.
const header = ({ meter, limit, remaining, reset_ms }) => h("li",
  h("small", capital(unit(meter))),
  h("p", remaining >= 0 && h("strong", `${count(remaining)} left`), limit > 0 && h("span.faint", remaining >= 0 ? ` of ${count(limit)}` : `Limit ${count(limit)}`)),
  remaining >= 0 && limit > 0 && bar(remaining / limit),
  reset_ms > 0 && h("small", `Resets in ${duration(reset_ms / 1000)}`));
