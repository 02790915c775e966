// What a Weir that has had no work yet shows: how to give it some.

import { h } from "../dom.js";
import { empty } from "../ui/parts.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function firstJob(status, title) {
  const model = (status.routes[0] ?? status.models[0])?.name ?? "gpt-4o-mini";
  const keyless = status.tenants.every((tenant) => tenant.name === "default");
  const command = [
    `curl ${quoted(new URL("v1/jobs?wait=30", location.href).href)}`,
    !keyless && '-H "Authorization: Bearer $TENANT_KEY"',
    `-d ${quoted(JSON.stringify({ request: { model, messages: [{ role: "user", content: "Hello" }] } }))}`,
  ];
  return empty(title, "Submit a first job, and it shows here within seconds.", h("pre", command.filter(Boolean).join(" \\\n  ")));
}
