// Publishes a job with a stock JetStream client and prints the answer. It needs no library of Weir's.
//
//   npm ci && MODEL=gpt-4o-mini node job.js "Why do rivers meander?"
import { randomUUID } from "node:crypto";
import { jetstream } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";

const { NATS_URL = "nats://127.0.0.1:4222", TENANT = "default", MODEL = "chat" } = process.env;
const content = process.argv.slice(2).join(" ") || "Why do rivers meander?";

const nc = await connect({ servers: NATS_URL, maxReconnectAttempts: -1 });
const js = jetstream(nc);
const id = randomUUID();

// Events are not stored, so subscribe before publishing.
nc.subscribe(`weir.events.${TENANT}.${id}`, {
  callback: (error, message) => {
    if (error) throw error;
    const { status, wait } = message.json();
    console.error(wait ? `number ${wait.position} in line, about ${Math.round(wait.expected_seconds)} s to go` : status);
  },
});

// Once this is acknowledged the job is on disk, and will get a result whatever happens to this program.
await js.publish(`weir.jobs.standard.${TENANT}`, JSON.stringify({ id, request: { model: MODEL, messages: [{ role: "user", content }] } }));

// Results are stored, so this works before or after the job ends, and across a lost connection.
const results = await js.consumers.get("WEIR_RESULTS", { filter_subjects: [`weir.results.${TENANT}.${id}`] });
for await (const message of await results.consume()) {
  const job = message.json();
  if (job.status === "completed") {
    console.log(job.response.choices[0].message.content);
  } else {
    console.error(job.error?.message ?? job.status);
    process.exitCode = 1;
  }
  break;
}
await nc.close();
