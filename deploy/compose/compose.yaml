# A Weir fleet on one machine, in front of the provider simulator. See docs/deploy.md.
#
#   ./secrets.sh && docker compose up --build --wait

name: weir

x-service: &service
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 20m, max-file: "3"}

x-health: &health
  interval: 5s
  timeout: 5s
  start_period: 1m

x-build: &build
  context: ../..
  dockerfile: deploy/compose/Dockerfile

x-weir: &weir
  <<: *service
  build: *build
  # A folder, since a mounted file would not follow an editor that replaces it, and so would not reload.
  volumes: ["./weir:/etc/weir:ro"]
  healthcheck:
    <<: *health
    test: [CMD, weir, probe, "http://127.0.0.1:8080/readyz"]
  stop_grace_period: 10m30s # over shutdown.drain in weir/weir.yaml

x-weir-environment: &weir-environment
  NATS_URL: nats://weir.system:${NATS_PASSWORD:?run ./secrets.sh}@nats:4222
  WEIR_METRICS_KEY: ${WEIR_METRICS_KEY:?run ./secrets.sh}
  WEIR_PUBLIC_URL: http://127.0.0.1:${WEIR_PORT_1:-8080}
  WEIR_LOG_FORMAT: json
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
  OTEL_METRICS_EXPORTER: none # Prometheus scrapes them

x-dispatcher: &dispatcher
  <<: *weir
  command: [dispatcher, --config, /etc/weir/weir.yaml]
  environment:
    <<: *weir-environment
    REDIS_URL: redis://weir:${REDIS_PASSWORD:?run ./secrets.sh}@redis:6379/0
    WEIR_ADMIN_KEY: ${WEIR_ADMIN_KEY:?run ./secrets.sh}
    WEIR_APP_KEY: ${WEIR_APP_KEY:?run ./secrets.sh}
  depends_on:
    nats: {condition: service_healthy}
    redis: {condition: service_healthy}
    # Compose stops services in the reverse order, and a draining dispatcher's live calls need a worker.
    worker: {condition: service_started}

services:
  dispatcher-1:
    <<: *dispatcher
    ports: ["127.0.0.1:${WEIR_PORT_1:-8080}:8080"]

  dispatcher-2:
    <<: *dispatcher
    ports: ["127.0.0.1:${WEIR_PORT_2:-8081}:8080"]

  worker:
    <<: *weir
    command: [worker, --config, /etc/weir/weir.yaml, --listen, "0.0.0.0:8080"]
    environment:
      <<: *weir-environment
      SIM_KEY: ${SIM_KEY:?run ./secrets.sh}
    env_file:
      - {path: providers.env, required: false} # real providers' keys, which only workers get
    deploy:
      replicas: ${WEIR_WORKERS:-2}
    depends_on:
      nats: {condition: service_healthy}
      sim: {condition: service_healthy}
      mailpit: {condition: service_healthy}
      collector: {condition: service_started}

  nats:
    <<: *service
    image: nats:2.15.3-alpine
    command: [nats-server, --config, /etc/nats/nats.conf]
    environment:
      # nats-server reads these as config text, hence the inner quotes.
      WEIR_NATS_PASSWORD: "'${NATS_PASSWORD:?run ./secrets.sh}'"
      WEIR_NATS_PASSWORD_APP: "'${WEIR_APP_KEY:?run ./secrets.sh}'"
    volumes: ["./nats:/etc/nats:ro", "nats:/data"]
    ports: ["127.0.0.1:${NATS_PORT:-4222}:4222"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]
      start_period: 5m # it reads a deep queue back before it is healthy
    stop_grace_period: 1m

  redis:
    <<: *service
    image: redis:8.6.2-alpine
    user: redis
    # It saves nothing: Weir restores spend from NATS.
    command: >-
      redis-server --save '' --user default off
      --user weir on '>${REDIS_PASSWORD:?run ./secrets.sh}' '~weir:*' +@all -@dangerous
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run ./secrets.sh}
    tmpfs: [/data]
    healthcheck:
      <<: *health
      test: [CMD, redis-cli, -e, --user, weir, ping]

  sim:
    <<: *service
    build: *build
    command: >-
      sim --listen 0.0.0.0:9000 --key '${SIM_KEY:?run ./secrets.sh}'
      --rpm 600 --tpm 200000 --latency 300ms --latency-per-output-token 10ms
    healthcheck:
      <<: *health
      test: [CMD, weir, probe, "http://127.0.0.1:9000/sim/stats"]

  mailpit:
    <<: *service
    image: axllent/mailpit:v1.30.1
    command: [--database, /data/mailpit.db, --disable-version-check, --smtp-disable-rdns]
    environment:
      MP_UI_AUTH: admin:${MAILPIT_PASSWORD:?run ./secrets.sh}
    volumes: ["mailpit:/data"]
    tmpfs: [/tmp]
    ports: ["127.0.0.1:${MAILPIT_PORT:-8025}:8025"]
    healthcheck:
      <<: *health
      test: [CMD, /mailpit, readyz]

  # Its image holds no program that could check its health, so Prometheus watches it: up{job="collector"}.
  collector:
    <<: *service
    image: otel/opentelemetry-collector:0.166.0
    command: [--config, /etc/otelcol/config.yaml]
    volumes: ["./collector:/etc/otelcol:ro"]

  # It asks for no password, so it has no published port. Query it through Grafana.
  prometheus:
    <<: *service
    image: prom/prometheus:v3.13.7
    read_only: false # Compose cannot put a secret from the environment into a read-only container
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=15d
      - --storage.tsdb.retention.size=2GB
    secrets: [weir_metrics_key]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run ./secrets.sh}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/weir.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    tmpfs: [/tmp]
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/health"]
    depends_on:
      prometheus: {condition: service_healthy}

secrets:
  weir_metrics_key: {environment: WEIR_METRICS_KEY}

volumes:
  nats:
  mailpit:
  prometheus:
  grafana:
