# The HTTP API. Any dispatcher serves it, whichever leads.
apiVersion: v1
kind: Service
metadata:
  name: weir
  labels: {app.kubernetes.io/name: weir}
spec:
  selector: {app.kubernetes.io/name: weir, app.kubernetes.io/component: dispatcher}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# One DNS record for each dispatcher and worker, for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: weir-metrics
  labels: {app.kubernetes.io/name: weir}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a draining pod is still counting
  selector: {app.kubernetes.io/name: weir}
  ports:
    - {name: http, port: 8080, targetPort: http}
