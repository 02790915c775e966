# Each pod mounts this beside its own role's secrets, and reloads when either changes. See docs/deploy.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: weir
  labels: {app.kubernetes.io/name: weir}
data:
  weir.yaml: |
    listen: 0.0.0.0:8080
    admin_key: ${file:secrets/admin-key}
    metrics_key: ${file:secrets/metrics-key}

    nats:
      url: ${file:secrets/nats-url}
      replicas: 3 # 1 for a single server
    redis:
      url: ${file:secrets/redis-url}

    worker:
      concurrency: 512
    shutdown:
      drain: 10m # keep terminationGracePeriodSeconds over this

    providers:
      openai:
        type: openai
        keys:
          - secret: ${file:secrets/openai-key}

    models:
      gpt-4o:
        provider: openai
        limits: {rpm: 5000, tpm: 450000}

    tenants:
      app:
        key: ${file:secrets/app-key}
