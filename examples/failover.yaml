# One route over three providers. A request for model "chat" goes to gpt-4o,
# and on down the list when a model fails or its wait is over five seconds.
# Replace the limits and prices with your own.

providers:
  openai:
    type: openai
    keys:
      - secret: ${OPENAI_API_KEY}
  anthropic:
    type: anthropic
    keys:
      - secret: ${ANTHROPIC_API_KEY}
  vllm:
    type: compatible
    base_url: http://127.0.0.1:8000/v1

models:
  gpt-4o:
    provider: openai
    limits: {rpm: 500, tpm: 30000}
    context_window: 128000
    price: {input: 2.50, cached_input: 1.25, output: 10.00}
  claude-sonnet:
    provider: anthropic
    upstream: claude-sonnet-4-5
    limits: {rpm: 50, itpm: 30000, otpm: 8000}
    context_window: 200000
    price: {input: 3.00, cached_input: 0.30, cache_write: 3.75, output: 15.00}
  local:
    provider: vllm
    upstream: Qwen/Qwen3-8B
    limits: {concurrency: 16}
    context_window: 32768
    price: {input: 0, output: 0}
    adapt:
      system: Keep answers short.
      set: {temperature: 0.2}
    health:
      ttft_p95: 10s
      metrics_url: http://127.0.0.1:8000/metrics
      kv_cache: 0.92

routes:
  chat:
    models: [gpt-4o, claude-sonnet, local]
    spill_after: 5s
    max_cost_ratio: 3
