// Publishes a job with a stock JetStream client and prints the answer. It needs no library of Weir's.
//
//   npm ci && MODEL=gpt-4o-mini node job.js "Why do rivers meander?"
//
// Where tenants have keys, set TENANT and WEIR_API_KEY too.
import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";

const { NATS_URL = "nats://127.0.0.1:4222", TENANT = "default", WEIR_API_KEY, MODEL = "chat" } = process.env;
const content = process.argv.slice(2).join(" ") || "Why do rivers meander?";

const login = WEIR_API_KEY ? { user: TENANT, pass: WEIR_API_KEY } : {};
const nc = await connect({ servers: NATS_URL.split(","), maxReconnectAttempts: -1, ...login });
const id = randomUUID();
const resultSubject = `weir.results.${TENANT}.${id}`;

// Subscribe before publishing, so that nothing is missed.
nc.subscribe(`weir.events.${TENANT}.${id}`, {
  callback: (error, message) => {
    if (error) throw error;
    const { status, wait } = message.json();
    console.error(wait ? `number ${wait.position} in line, about ${Math.round(wait.expected_seconds)} s to go` : status);
  },
});
const announced = new Promise((resolve) => nc.subscribe(resultSubject, { max: 1, callback: (_, message) => resolve(message) }));

// Once this is acknowledged the job is on disk, and will get a result whatever happens to this program.
await jetstream(nc).publish(`weir.jobs.standard.${TENANT}`, JSON.stringify({ id, request: { model: MODEL, messages: [{ role: "user", content }] } }));

// The result is also stored, so one that came while the connection was lost is found by looking.
// A tenant's account has no JetStream of its own to check for.
const { direct } = await jetstreamManager(nc, { checkAPI: false });
let result;
while (!result && !nc.isClosed()) {
  const heard = await Promise.race([announced, setTimeout(5000, null, { ref: false })]);
  result = heard ?? (await direct.getMessage("WEIR_RESULTS", { last_by_subj: resultSubject }).catch(() => null));
}
if (!result) throw await nc.closed();

const job = result.json();
if (job.status === "completed") {
  console.log(job.response.choices[0].message.content);
} else {
  console.error(job.error?.message ?? job.status);
  process.exitCode = 1;
}
await nc.close();
