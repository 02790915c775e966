// Runs a batch with OpenAI's Node SDK against a Weir whose model "chat" is simulated. TestOpenAINodeBatch starts it.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import OpenAI, { toFile } from "openai";

const [baseURL, apiKey] = process.argv.slice(2);
const client = new OpenAI({ baseURL, apiKey });

const line = (custom_id) =>
  JSON.stringify({ custom_id, method: "POST", url: "/v1/chat/completions", body: { model: "chat", messages: [{ role: "user", content: "[out:3]Hello" }] } });
const expiry = { anchor: "created_at", seconds: 3600 };

const upload = await toFile(Buffer.from(["a", "б", "三"].map(line).join("\r\n")), "requêtes.jsonl");
const file = await client.files.create({ file: upload, purpose: "batch", expires_after: expiry });
assert.equal(file.filename, "requêtes.jsonl");
assert.equal(file.expires_at - file.created_at, 3600);
await client.files.waitForProcessing(file.id);

let batch = await client.batches.create({ input_file_id: file.id, endpoint: "/v1/chat/completions", completion_window: "24h", output_expires_after: expiry });
while (["validating", "in_progress", "finalizing"].includes(batch.status)) {
  await setTimeout(20);
  batch = await client.batches.retrieve(batch.id);
}
assert.deepEqual(batch.request_counts, { total: 3, completed: 3, failed: 0 });
assert.equal(batch.usage.output_tokens, 9);
assert.equal(batch.error_file_id, null);

const text = await (await client.files.content(batch.output_file_id)).text();
const answers = text.trim().split("\n").map((l) => JSON.parse(l));
assert.deepEqual(answers.map((a) => a.custom_id).sort(), ["a", "б", "三"]);
assert.equal(answers[0].response.body.choices[0].message.content, "The old dam");

assert.deepEqual((await client.batches.list()).data.map((b) => b.id), [batch.id]);
const lives = [];
for await (const f of client.files.list({ limit: 1 })) {
  lives.push(f.expires_at - f.created_at);
}
assert.deepEqual(lives, [3600, 3600]);
assert.ok((await client.files.delete(file.id)).deleted);
await assert.rejects(client.files.retrieve(file.id), { status: 404 });
