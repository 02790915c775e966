global:
  scrape_interval: 15s # Grafana's data source says the same
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: dispatcher
    authorization: {credentials_file: /run/secrets/weir_metrics_key}
    static_configs:
      - targets: ["dispatcher-1:8080", "dispatcher-2:8080"]

  # Compose's DNS gives one address for each replica of a service.
  - job_name: worker
    authorization: {credentials_file: /run/secrets/weir_metrics_key}
    dns_sd_configs:
      - {names: [worker], type: A, port: 8080, refresh_interval: 5s}

  - job_name: collector
    static_configs:
      - targets: ["collector:8888"]
