# One provider account shared by customers on free, pro and team plans.
# Replace the model's limits and price with your own.

admin_key: ${WEIR_ADMIN_KEY}
limits: {usd_per_day: 500}
priorities:
  batch: {max_share: 0.6}

providers:
  openai:
    type: openai
    keys:
      - secret: ${OPENAI_API_KEY}

models:
  chat:
    provider: openai
    upstream: gpt-4o-mini
    limits: {rpm: 5000, tpm: 2000000}
    price: {input: 0.15, cached_input: 0.075, output: 0.60}

plans:
  free:
    limits: {rpm: 5, tpd: 50000}
    session: {limits: {tokens: 20000}, ttl: 30m}
    max_priority: standard
    max_queued: 100
    on_limit: reject
    suspend_on_abuse: 10m
    upgrade: Pro has twenty times the tokens. See example.com/plans.
  pro:
    limits: {rpm: 30, tpd: 1000000}
    weight: 2
  team:
    limits: {rpm: 100, tpd: 10000000}
    weight: 4

tenants:
  # A customer with a key of its own.
  acme:
    key: ${ACME_KEY}
    plan: team
  # Your backend, which names an end user and a plan on each request.
  app:
    key: ${WEIR_APP_KEY}
    weight: 4
    users: {default_plan: free, plans: [free, pro, team]}
