// Weir's own quotas, of a tenant or over everything.

import { h } from "../dom.js";
import { amount, capital, compact, duration, percent, unit } from "../format.js";
import { bar, tile } from "../ui/parts.js";

export const usedShare = (quota) => quota.used / quota.limit;

const quotaBar = (quota) => bar(usedShare(quota), usedShare(quota) >= 0.8 ? "warn" : "busy");

export const quotaCell = (quota) => h("div.quota", h("small", `${percent(usedShare(quota))} of ${amount(quota.meter, quota.limit, compact)} ${unit(quota.meter)}`), quotaBar(quota));

export const quotaTiles = (quotas) => h("div.tiles.loose", quotas.map((quota) => tile(
  quota.meter.startsWith("usd") ? `Spend ${unit(quota.meter)}` : capital(unit(quota.meter)),
  [amount(quota.meter, quota.used, compact), h("small", ` of ${amount(quota.meter, quota.limit, compact)}`)],
  quota.reset_after_ms > 0 ? `Resets in ${duration(quota.reset_after_ms / 1000)}` : `${percent(usedShare(quota))} used`,
  h("div.last", quotaBar(quota)))));
