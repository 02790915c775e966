// Workers, dispatchers, the room in the queue, and the config that each process runs.

import { h } from "../dom.js";
import { capital, compact, count, percent, plural } from "../format.js";
import { live } from "../live.js";
import { badge, bar, empty, heading, name, none, section, tile, when } from "../ui/parts.js";
import { paged, table } from "../ui/table.js";

const bounds = {
  "queue.max_jobs": "Unfinished jobs", "queue.max_calls": "Live calls", "queue.max_results": "Stored results",
  "queue.max_bytes": "Stored bytes", "queue.max_call_bytes": "Live calls' bytes",
};

function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, n)) / 10));
  return `${Number((n / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function bound({ setting, used, limit }) {
  const size = setting.endsWith("bytes") ? bytes : compact;
  return tile(bounds[setting] ?? setting, [size(used), h("small", ` of ${size(limit)}`)], h("code", setting), h("div.last", bar(used / limit, used > limit / 2 ? "warn" : "busy")));
}

export function fleet(status) {
  const { capacity, budget_store: store } = status;
  const [workers, pager] = paged(status.workers, 25);
  const configs = live("config", {}, 5000).value?.data ?? [];
  return [
    heading("Fleet", "The processes that run this Weir, and the room that is left in its queue."),
    h("div.tiles.loose",
      tile("Workers", [count(status.workers.length), h("small", " running")], `${count(capacity.running)} of ${plural(capacity.slots, "slot")} busy`),
      tile("Workers needed", [count(capacity.workers_needed), h("small", ` for ${plural(capacity.slots_needed, "slot")}`)], capacity.quota_bound ? "The quota binds, so more would not help" : "For the work that there is now"),
      tile("Dispatchers", count(status.dispatchers.length), ["The leader took over ", when(status.leader.since, status.at)]),
      tile("Budget store", [capital(store.kind), " ", store.away && badge("bad", "Down")], `${plural(status.reservations, "reservation")} held`)),
    section("Room in the queue", null, h("div.tiles", status.queue.bounds.map(bound))),
    h("div.halves",
      section("Workers", null, workers.length > 0 ? table("Workers", workerColumns(status), workers, (w) => w.id) : empty("No worker is running", "Start one with the same config. Until then, work waits."), pager),
      section("Dispatchers", null, table("Dispatchers", dispatcherColumns(status), status.dispatchers, (d) => d.id))),
    configs.length > 0 && section("Config", null, table("Config", configColumns(status), configs, (c) => `${c.process} ${c.role}`)),
  ];
}

const workerColumns = (status) => [
  { title: "Worker", cell: (w) => h("span.mono", w.id) },
  { title: "Slots", kind: "wide", cell: (w) => h("div.quota", h("small", `${count(w.running)} of ${count(w.slots)} busy, ${percent(w.running / w.slots)}`), bar(w.running / w.slots)) },
  { title: "Heard from", kind: "number", cell: (w) => when(w.seen_at, status.at) },
];

const dispatcherColumns = (status) => [
  { title: "Dispatcher", cell: (d) => [name(d.host), h("small.mono", d.id)] },
  { title: "Role", kind: "state", cell: (d) => (d.leading ? badge("good", "Leads") : badge("idle", "Stands by")) },
  { title: "Started", kind: "number", cell: (d) => when(d.started_at, status.at) },
];

const configColumns = (status) => [
  { title: "Process", cell: (c) => [name(c.process), h("small", c.role)] },
  { title: "State", kind: "state", cell: (c) => (c.refused ? badge("bad", "File refused") : c.needs_restart?.length ? badge("warn", "Needs a restart") : badge("good", "In force")) },
  { title: "File", kind: "wide", cell: (c) => [c.file ? name(c.file) : none(), h("small.mono", c.version)] },
  { title: "Loaded", kind: "number", cell: (c) => when(c.loaded_at, status.at) },
  { title: "Not in force", kind: "wide gauge prose", cell: (c) => (c.refused?.errors ?? c.needs_restart)?.map((text) => h("p", text)) ?? none() },
];
