# Every dispatcher and worker of compose.yaml reads this, and again when it changes.

listen: 0.0.0.0:8080
public_url: ${WEIR_PUBLIC_URL}
admin_key: ${WEIR_ADMIN_KEY}
metrics_key: ${WEIR_METRICS_KEY}

nats:
  url: ${NATS_URL}
redis:
  url: ${REDIS_URL}

shutdown:
  drain: 10m # keep stop_grace_period in compose.yaml over this

providers:
  sim:
    type: openai
    base_url: http://sim:9000/v1
    keys:
      - secret: ${SIM_KEY}

models:
  chat:
    provider: sim
    limits: {rpm: 600, tpm: 200000} # what compose.yaml gives the simulator
    price: {input: 2.5, output: 10}

# A tenant that uses NATS also needs its account in ../nats/accounts.conf.
tenants:
  app:
    key: ${WEIR_APP_KEY}

notify:
  email:
    smtp: smtp://mailpit:1025?tls=off
    from: Weir <weir@example.com>
