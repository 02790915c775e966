admin_key: ${ADMIN_KEY}
retention: 1h
queue: {job_wait: 10m}
breaker: {cooldown: 10s}
worker: {concurrency: 64}
notify: {webhook: {allow: [127.0.0.1]}}

providers:
  openai:
    type: openai
    base_url: ${WORLD}/openai/v1
    keys:
      - {secret: made-up-1, account: production}
      - {secret: made-up-2, account: research}
  anthropic:
    type: anthropic
    base_url: ${WORLD}/anthropic
    keys: [{secret: made-up}]

models:
  gpt-4o:
    provider: openai
    limits: {rpm: 500, tpm: 60000}
    price: {input: 2.50, output: 10.00}
  gpt-4o-mini:
    provider: openai
    limits: {rpm: 500, tpm: 100000}
    price: {input: 0.15, output: 0.60}
  claude-sonnet:
    provider: anthropic
    upstream: claude-sonnet-4-5
    limits: {rpm: 200, itpm: 50000, otpm: 16000}
    price: {input: 3.00, output: 15.00}

routes:
  chat:
    models: [gpt-4o, claude-sonnet]
    degrade:
      model: {use: [gpt-4o-mini], when: {wait: 2s}}
      feature: {max_tokens: 128}
      template: {text: We are very busy. Please ask again in a minute.}
  summarize:
    models: [gpt-4o, claude-sonnet]

plans:
  free: {limits: {rpm: 10, tpd: 200000}, max_priority: standard, max_queued: 20}
  team: {limits: {usd_per_day: 1000, tpm: 500000}, weight: 4}

tenants:
  support: {key: "support-${SECRET}", plan: team}
  search: {key: "search-${SECRET}", plan: team}
  analytics: {key: "analytics-${SECRET}", limits: {usd_per_day: 500, tpm: 400000}}
  trial: {key: "trial-${SECRET}", plan: free}
