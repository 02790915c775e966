# Several dispatchers and workers, all started with this file.
#
#   dispatcher -c examples/fleet.yaml   # reads NATS_URL, REDIS_URL, WEIR_ADMIN_KEY, WEIR_APP_KEY
#   worker -c examples/fleet.yaml       # reads NATS_URL, OPENAI_API_KEY

listen: 0.0.0.0:8080
admin_key: ${WEIR_ADMIN_KEY}

nats:
  url: ${NATS_URL}
  replicas: 1 # 3 on a cluster of three servers
redis:
  url: ${REDIS_URL}

worker: {concurrency: 512}

providers:
  openai:
    type: openai
    keys:
      - secret: ${OPENAI_API_KEY}

models:
  gpt-4o:
    provider: openai
    limits: {rpm: 5000, tpm: 450000}

tenants:
  app:
    key: ${WEIR_APP_KEY}
