# Runs as many workers as the work and the quota can keep busy. It needs an adapter that serves
# max(weir_workers_needed) as an external metric; docs/deploy.md has the rule.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: weir-worker
  labels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: worker}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: weir-worker}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: External
      external:
        metric: {name: weir_workers_needed}
        target: {type: AverageValue, averageValue: "1"} # so that the metric is the number of replicas
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 300
