apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir-worker
  labels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: worker}
spec:
  replicas: 2 # delete this line if you apply autoscaling/
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: worker}
    spec:
      terminationGracePeriodSeconds: 630 # over shutdown.drain in config.yaml
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: worker}
      containers:
        - name: worker
          image: registry.example.com/weir:1 # yours, built from deploy/compose/Dockerfile
          args: [worker, --config, /etc/weir/weir.yaml, --listen, "0.0.0.0:8080"]
          env:
            - {name: WEIR_LOG_FORMAT, value: json}
            - {name: GOMEMLIMIT, value: 900MiB} # collect harder before the memory limit kills it
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          # /healthz passes during a drain, and while NATS or Redis is away, when a restart would only lose work.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 3
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/weir, readOnly: true}
      volumes:
        - name: config
          projected:
            defaultMode: 0440
            sources:
              - configMap: {name: weir}
              - secret:
                  name: weir
                  items:
                    - {key: nats-url, path: secrets/nats-url}
                    - {key: metrics-key, path: secrets/metrics-key}
                    - {key: openai-key, path: secrets/openai-key}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weir-worker
  labels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: worker}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: worker}
