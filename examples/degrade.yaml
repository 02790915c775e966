# A route that gives a smaller answer, a later one or a fixed message instead of
# an error when demand passes its quota. docs/degradation.md explains each step.
# Replace the limits with your own.

providers:
  openai:
    type: openai
    keys:
      - secret: ${OPENAI_API_KEY}

models:
  gpt-4o:
    provider: openai
    limits: {rpm: 500, tpm: 30000}
  gpt-4o-mini:
    provider: openai
    limits: {rpm: 500, tpm: 200000}

routes:
  chat:
    models: [gpt-4o]
    degrade:
      model:
        use: [gpt-4o-mini]
        when: {wait: 3s, rate_429: 0.1}
      feature: {drop_tools: true, keep_turns: 2, max_tokens: 512}
      retrieved: {}
      template:
        text: We have more questions than we can answer right now. Please ask again in a minute.
