#!/bin/sh
# Gives each secret that compose.yaml needs a random value in .env. Values that are there are kept.
set -eu
cd "$(dirname "$0")"

umask 077
touch .env
chmod 600 .env
[ -z "$(tail -c 1 .env)" ] || echo >>.env # an editor may have left the last line open

for name in WEIR_ADMIN_KEY WEIR_APP_KEY WEIR_METRICS_KEY NATS_PASSWORD REDIS_PASSWORD SIM_KEY \
  MAILPIT_PASSWORD GRAFANA_PASSWORD; do
  if ! grep -Eq "^(export )?$name=[^[:space:]]" .env; then
    # Hex needs no escaping in a URL, in YAML or in NATS's config.
    echo "$name=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')" >>.env
    echo "Wrote $name to $PWD/.env"
  fi
done
