apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir-dispatcher
  labels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: dispatcher}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: dispatcher}
  template:
    metadata:
      labels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: dispatcher}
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
            matchLabels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: dispatcher}
      containers:
        - name: dispatcher
          image: registry.example.com/weir:1 # yours, built from deploy/compose/Dockerfile
          args: [dispatcher, --config, /etc/weir/weir.yaml]
          env:
            - {name: WEIR_LOG_FORMAT, value: json}
            - {name: GOMEMLIMIT, value: 2700MiB} # collect harder before the memory limit kills it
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
            failureThreshold: 3 # longer than a change of leader takes
          # A draining dispatcher refuses new requests, so let the Service stop sending them first.
          lifecycle:
            preStop:
              sleep: {seconds: 10}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 3Gi}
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
                    - {key: redis-url, path: secrets/redis-url}
                    - {key: admin-key, path: secrets/admin-key}
                    - {key: app-key, path: secrets/app-key}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: weir-dispatcher
  labels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: dispatcher}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: dispatcher}
