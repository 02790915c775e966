// Tenants' use and spend, as a list and one by one.

import { liftButton, pauseButton, pauseOf } from "../actions.js";
import { h } from "../dom.js";
import { compact, count, money, plural } from "../format.js";
import { link } from "../place.js";
import { back, badge, empty, heading, matches, more, name, none, search, section, tenantLink, tile } from "../ui/parts.js";
import { paged, sortBy, table } from "../ui/table.js";
import { sum, tokens } from "../words.js";
import { jobList } from "./jobs.js";
import { quotaCell, quotaTiles, usedShare } from "./quota.js";

function state(status, tenant) {
  if (tenant.suspended) return badge("bad", "Suspended");
  if (pauseOf(status, "tenant", tenant.name)) return badge("paused", "Paused");
  if (tenant.binding) return badge("warn", `${tenant.binding} binds`);
  return tenant.waiting + tenant.running + tenant.recent.calls > 0 ? badge("good", "Active") : badge("idle", "Idle");
}

const action = (status, tenant) => (tenant.suspended ? liftButton(tenant.name) : pauseButton(status, "tenant", tenant.name));
const tightest = (tenant) => tenant.quotas?.toSorted((a, b) => usedShare(b) - usedShare(a))[0];
const figure = (title, sort, format) => ({ title, kind: "number", sort, cell: (tenant) => format(sort(tenant)) });

const columns = (status) => [
  { title: "Tenant", sort: (t) => t.name, cell: (t) => [tenantLink(t.name), t.plan && h("small.aside", name(t.plan))] },
  { title: "State", kind: "state", cell: (t) => state(status, t) },
  figure("Waiting", (t) => t.waiting, count),
  figure("Running", (t) => t.running, count),
  figure("Tokens/min", (t) => tokens(t.recent), compact),
  figure("Spend today", (t) => t.today.cost_usd, money),
  figure("This month", (t) => t.month.cost_usd, money),
  { title: "Fullest quota", kind: "wide gauge", sort: (t) => (tightest(t) ? usedShare(tightest(t)) : -1), cell: (t) => (tightest(t) ? quotaCell(tightest(t)) : none()) },
  { title: "Actions", kind: "actions", cell: (t) => action(status, t) },
];

export const tenantTable = (status, rows, order) => table("Tenants", columns(status), rows, (t) => t.name, order);

export function tenants(status, params) {
  const sortable = columns(status).filter((column) => column.sort);
  const order = sortable.find((column) => column.title === params.sort) ?? sortable.find((column) => column.title === "Tokens/min");
  const [rows, pager] = paged(sortBy(status.tenants.filter((t) => matches(params.q, t.name, t.plan)), order), 25);
  const spent = (period) => money(sum(status.tenants, (t) => t[period].cost_usd));
  return [
    heading("Tenants", `${plural(status.tenants.length, "tenant")} spent ${spent("today")} today and ${spent("month")} this month, by UTC.`, search("Filter tenants", "q", params.q)),
    rows.length > 0 ? tenantTable(status, rows, order.title) : empty("No tenant matches", "The filter looks at the names of tenants and plans."),
    pager,
  ];
}

export function tenant(status, params) {
  const t = status.tenants.find((other) => other.name === params.name);
  if (!t) return [back("tenants"), empty("There is no such tenant", "It may have been deleted, or taken out of the config.")];
  const spend = (title, period) => tile(title, money(period.cost_usd), `${compact(period.tokens)} tokens in ${plural(period.calls, "call")}`);
  const reason = pauseOf(status, "tenant", t.name)?.reason;
  return [
    back("tenants"),
    heading([t.name, " ", state(status, t)], reason ? ["Paused: ", name(reason)] : t.plan && ["On the plan ", name(t.plan)], action(status, t)),
    h("div.tiles.loose",
      tile("Now", [count(t.waiting), h("small", " waiting")], `${count(t.running)} running`),
      spend("Last minute", { ...t.recent, tokens: tokens(t.recent) }), spend("Today", t.today), spend("This month", t.month)),
    t.quotas?.length > 0 && section("Quotas", null, quotaTiles(t.quotas)),
    section("Jobs", more(link("jobs", { tenant: t.name }), "All its jobs"), jobList(status, { tenant: t.name, limit: 10 }, () => empty("No jobs", "Live calls are not stored, so they are not listed."))),
  ];
}
