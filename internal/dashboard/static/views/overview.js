// The first view: what binds, who is using it, and what Weir is doing about it.

import { h } from "../dom.js";
import { findings } from "../findings.js";
import { capital, count, duration, money, percent, plural } from "../format.js";
import { link, refine } from "../place.js";
import { icon } from "../ui/icon.js";
import { bar, button, heading, more, section, tenantLink, tile } from "../ui/parts.js";
import { blockage, sum, tokens } from "../words.js";
import { budget, byUrgency, legend, rangeChoice, seriesOf } from "./budget.js";
import { firstJob } from "./first-job.js";
import { tenantTable } from "./tenants.js";

const [mostFindings, mostAccounts, mostTenants] = [4, 4, 5];

export function overview(status, params) {
  const found = findings(status);
  const accounts = byUrgency(status).slice(0, mostAccounts);
  const series = seriesOf(accounts[0], params).value;
  const unused = status.queue.bounds.every((bound) => bound.used === 0) && status.tenants.every((tenant) => tenant.month.calls + tenant.recent.calls === 0);
  const busiest = status.tenants.toSorted((a, b) => tokens(b.recent) - tokens(a.recent) || b.waiting - a.waiting).slice(0, mostTenants);
  return [
    heading("Overview", null, rangeChoice(params)),
    unused && found.length === 0 ? firstJob(status, "Weir is ready for work") : verdict(status, found, params),
    h("div.tiles", status.queue.tiers.map((line) => tier(line, series)), workers(status), calls(status)),
    accounts.length > 0 && section("Budget left at the provider",
      [legend(), more(link("limits", { range: params.range }), status.accounts.length > mostAccounts ? `All ${count(status.accounts.length)} accounts` : "Limits")],
      h("div.budgets", accounts.map((account) => budget(status, account, params)))),
    !unused && section("Busiest tenants", more(link("tenants"), status.tenants.length > mostTenants ? `All ${count(status.tenants.length)} tenants` : "Tenants"), tenantTable(status, busiest)),
  ];
}

function verdict(status, found, params) {
  const { waiting, running } = status.queue;
  const calm = {
    key: "calm", tone: "good", title: "No limit binds",
    detail: waiting > 0 ? `${plural(waiting, "request")} waiting, though not for quota.` : `Work starts as it arrives. ${running > 0 ? plural(running, "call") : "Nothing"} running now.`,
  };
  const shown = found.length === 0 ? [calm] : params.all ? found : found.slice(0, mostFindings);
  return h("div.card.findings", { key: "findings" }, shown.map(finding),
    found.length > mostFindings && h("footer", { key: "more" }, button(params.all ? "Show fewer" : `Show ${found.length - mostFindings} more`, () => refine({ all: params.all ? "" : "1" }))));
}

function finding({ key, tone, title, detail, users = [], doing = [], action }) {
  const deeds = doing.filter(Boolean);
  return h("article.finding", { key, class: tone },
    h("div.what", icon(tone), h("div", h("h2", title), detail && h("p.faint", detail), action)),
    users.length > 0 && h("div.who", h("h3", "Who is using it"),
      h("ul", users.map(({ tenant, share }) => h("li", { key: tenant }, tenantLink(tenant), bar(share), h("span.number", percent(share)))))),
    deeds.length > 0 && h("div.doing", h("h3", "What Weir is doing"), h("ul", deeds.map((deed) => h("li", deed)))));
}

function tier(line, series) {
  const wait = line.blocked ? blockage(line.blocked) : line.wait_seconds < 0.05 ? "No wait" : `Expected wait ${duration(line.wait_seconds)}`;
  return tile(capital(line.tier), [count(line.waiting), h("small", " waiting")], wait, depth(series, line));
}

// depth sketches how many waited over the range.
function depth(series, { tier, waiting }) {
  const points = series?.tiers.find((t) => t.tier === tier)?.points ?? [];
  const peak = Math.max(waiting, ...points.map((point) => point.waiting));
  const x = (time) => Math.max(0, (100 * (time - new Date(series.from))) / (new Date(series.to) - new Date(series.from)));
  const steps = points.filter((point) => point.waiting > 0).map((point) => {
    const at = +new Date(point.at);
    return `M${x(at)} 20v${(-19 * point.waiting) / Math.max(peak, 10)}H${x(at + 1000 * series.step_seconds)}V20z`;
  });
  return h("div.depth", h("svg", { viewBox: "0 0 100 20", preserveAspectRatio: "none", "aria-hidden": "true" }, h("path", { d: steps.join("") })), h("small", `peak ${count(peak)}`));
}

function calls({ models }) {
  const total = (field) => sum(models, (model) => model.recent[field]);
  return tile("Provider calls", [count(total("calls")), h("small", " last minute")], `${count(total("throttled"))} got a 429, ${count(total("errors"))} failed`,
    h("p.faint.last", `${plural(total("fallbacks"), "fallback")}, ${money(total("cost_usd"))} spent`));
}

function workers({ workers: all, capacity }) {
  return tile("Workers", [count(all.length), h("small", ` running, ${count(capacity.workers_needed)} needed`)],
    `${count(capacity.running)} of ${plural(capacity.slots, "slot")} busy`, h("div.last", bar(capacity.running / capacity.slots)));
}
