# Weir in front of its own provider simulator. It needs no key and costs nothing.
#
#   weir sim --listen 127.0.0.1:9000
#   weir serve -c examples/sim.yaml

providers:
  sim:
    type: openai
    base_url: http://127.0.0.1:9000/v1
    keys:
      - secret: sim-key

models:
  chat:
    provider: sim
