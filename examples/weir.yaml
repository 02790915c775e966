# The smallest useful config: one provider and one model.
#
#   OPENAI_API_KEY=... weir serve -c examples/weir.yaml

providers:
  openai:
    type: openai
    keys:
      - secret: ${OPENAI_API_KEY}

models:
  gpt-4o-mini:
    provider: openai
    # Leave this out and Weir learns the limits from the provider's headers.
    limits: {rpm: 500, tpm: 200000}
