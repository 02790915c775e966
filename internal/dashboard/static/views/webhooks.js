// Notifications that were given up.

import { jobLink, replayAllButton, replayButton } from "../actions.js";
import { h } from "../dom.js";
import { capital, count } from "../format.js";
import { live } from "../live.js";
import { empty, heading, loaded, name, none, tenantLink, when } from "../ui/parts.js";
import { pager, table } from "../ui/table.js";
import { tenantFilter } from "./jobs.js";

const columns = (status) => [
  { title: "To", cell: (l) => [name(l.to), h("small", l.type)] },
  { title: "Job", kind: "wide", cell: (l) => [l.job ? h("a.mono", { href: jobLink(l.tenant, l.job) }, l.job) : none(), h("small", tenantLink(l.tenant))] },
  { title: "Given up", kind: "number", cell: (l) => when(l.failed_at, status.at) },
  { title: "Tries", kind: "number", cell: (l) => count(l.tries) },
  { title: "Last problem", kind: "wide gauge prose", cell: (l) => name(capital(l.problem)) },
  { title: "Actions", kind: "actions", cell: replayButton },
];

export function webhooks(status, params) {
  const feed = live("webhooks/failed", { tenant: params.tenant, after: params.after, limit: 50 });
  return [
    heading("Failed webhooks", "Webhooks and e-mails that Weir has given up on, oldest first.", tenantFilter(status, params), feed.value?.data.length > 1 && replayAllButton(feed.value.data)),
    loaded(feed, ({ data, next }) => [
      data.length > 0 ? table("Failed webhooks", columns(status), data, (l) => l.id)
        : empty("Nothing has been given up", "Weir tries each webhook and e-mail for about two days. One that still fails is listed here, to be sent again."),
      (next || params.after) && pager("", ["First page", params.after && { after: "" }], ["Next", next && { after: next }]),
    ]),
  ];
}
