#!/bin/sh
# Submits a job over HTTP and waits for it to end.
#
#   MODEL=gpt-4o-mini sh examples/curl/job.sh
#
# WEIR_API_KEY is needed once the config has tenants.
set -eu
url=${WEIR_URL:-http://127.0.0.1:8080}
id=curl-$(date +%s)-$$

weir() { curl --silent --show-error --fail-with-body --header "Authorization: Bearer ${WEIR_API_KEY:-}" "$@"; }

# With an id of your own, a submission is safe to repeat. The answer has the expected wait.
weir "$url/v1/jobs" --header 'Content-Type: application/json' --data @- <<JSON
{
  "id": "$id",
  "request": {"model": "${MODEL:-chat}", "messages": [{"role": "user", "content": "Why do rivers meander?"}]}
}
JSON
echo

# Each read is held for up to 30 seconds, and returns as soon as the job ends.
while :; do
  job=$(weir "$url/v1/jobs/$id?wait=30")
  case $job in *'"finished_at"'*) break ;; esac
done
printf '%s\n' "$job"
