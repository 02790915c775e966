// Every account's budget, and Weir's own limits over everything.

import { h } from "../dom.js";
import { empty, heading, matches, search, section } from "../ui/parts.js";
import { paged } from "../ui/table.js";
import { budget, byUrgency, legend, rangeChoice } from "./budget.js";
import { firstJob } from "./first-job.js";
import { quotaTiles } from "./quota.js";

export function limits(status, params) {
  const [accounts, pager] = paged(byUrgency(status).filter((account) => matches(params.q, account.id, ...account.models)), 8);
  return [
    heading("Limits", "What each provider says is left, for each account and model. Those in trouble come first.", search("Filter models", "q", params.q), rangeChoice(params)),
    status.quotas.length > 0 && section("Weir's own limits", null, quotaTiles(status.quotas)),
    status.accounts.length === 0 ? firstJob(status, "No model has been used yet")
      : accounts.length === 0 ? empty("No model matches", "The filter looks at the names of models, providers and accounts.")
        : section("Budget left at the provider", legend(), h("div.budgets", accounts.map((account) => budget(status, account, params, true)))),
    pager,
  ];
}
