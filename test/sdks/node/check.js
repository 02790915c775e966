// Runs OpenAI's Node SDK against a Weir whose model "chat" is simulated. TestOpenAINode starts it.
import assert from "node:assert/strict";
import OpenAI from "openai";

const [baseURL, apiKey, image, traits] = process.argv.slice(2);
assert.ok(baseURL, "usage: check.js BASE_URL KEY IMAGE_URL VENDOR_JSON");
const vendor = JSON.parse(traits);
const client = new OpenAI({ baseURL, apiKey });

const schema = { type: "object", properties: { city: { type: "string" } }, required: ["city"], additionalProperties: false };
const refused = { message: /^400 \S+ \S+|^404 the provider has no \/v1\/embeddings/ };

const chat = (content, more) => ({
  model: "chat",
  messages: [{ role: "system", content: "Be brief." }, { role: "user", content }],
  ...more,
});

const complete = (params, stream) =>
  stream
    ? client.chat.completions.stream({ ...params, stream_options: { include_usage: true } }).finalChatCompletion()
    : client.chat.completions.parse(params);

async function toolLoop(params, stream) {
  const asked = [];
  const weather = (args) => {
    asked.push(args);
    return "sunny";
  };
  const tool = { name: "weather", description: "Today's weather", parameters: schema, parse: JSON.parse, function: weather };
  const runner = client.chat.completions.runTools({ ...params, stream, tools: [{ type: "function", function: tool }] });
  assert.match(await runner.finalContent(), /^The old dam/);
  assert.deepEqual(asked, [{ city: "river" }, { city: "river" }]);
}

for (const stream of [false, true]) {
  const answer = await complete(chat("[out:3]Hello"), stream);
  assert.equal(answer.choices[0].message.content, "The old dam");
  assert.equal(answer.choices[0].finish_reason, "stop");
  assert.equal(answer.usage.completion_tokens, 3);

  await toolLoop(chat("[tools:2]Weather?"), stream);
  if (vendor.Thinks) {
    await toolLoop(chat("[think:20][tools:2]Weather?", { reasoning_effort: "high" }), stream);
  }

  const response_format = { type: "json_schema", json_schema: { name: "place", strict: true, schema } };
  const place = complete(chat("Where?", { response_format }), stream);
  if (vendor.NoSchema) {
    await assert.rejects(place, refused);
  } else {
    assert.deepEqual(JSON.parse((await place).choices[0].message.content), { city: "river" });
  }
}

const seen = complete(chat([{ type: "text", text: "Look." }, { type: "image_url", image_url: { url: image } }]));
if (vendor.NoImages) {
  await assert.rejects(seen, refused);
} else {
  assert.ok((await seen).usage.prompt_tokens > 250);
}

// The SDK asks for base64 and decodes it.
const embedded = client.embeddings.create({ model: "chat", input: ["a", "b", "a"], dimensions: 6 });
if (vendor.NoEmbeddings) {
  await assert.rejects(embedded, refused);
} else {
  const [a, b, again] = (await embedded).data.map((item) => item.embedding);
  assert.equal(a.length, 6);
  assert.deepEqual(a, again);
  assert.notDeepEqual(a, b);
}

assert.deepEqual((await client.models.list()).data.map((model) => model.id), ["chat"]);
