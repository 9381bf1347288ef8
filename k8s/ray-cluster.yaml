# Never applied by itself: kustomization.yaml copies its spec into each job and the endpoint.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: template
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  rayVersion: 2.61.0
  # KubeRay makes a token for each cluster. Ray does not start without one.
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 120
    securityContext: &unprivileged
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}

  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # No model runs here: a job's driver and the endpoint's front do.
    template:
      spec:
        restartPolicy: Never
        securityContext: &non-root
          runAsNonRoot: true
          runAsUser: 1000
          runAsGroup: 1000
          fsGroup: 1000
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray-head
            image: bladeray
            securityContext: *unprivileged
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {cpu: "2", memory: 8Gi}
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: dashboard, containerPort: 8265}
              - {name: serve, containerPort: 8000}
              - {name: metrics, containerPort: 8080}
            envFrom: &store
              # AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL_S3, unless pods have a role.
              - secretRef: {name: bladeray-store, optional: true}
            env: &settings
              # Without this secret the endpoint refuses every caller.
              - name: BLADERAY_TOKEN
                valueFrom:
                  secretKeyRef: {name: bladeray-token, key: token, optional: true}
              # The network policy guards the metrics; Prometheus cannot know each cluster's token.
              - {name: RAY_AUTH_SKIP_METRICS, value: "1"}
            # KubeRay adds the readiness probe, which on the endpoint's workers covers Serve too.
            startupProbe: &starting
              httpGet: {path: /api/healthz, port: 52365}
              periodSeconds: 5
              failureThreshold: 60
            livenessProbe: &alive
              httpGet: {path: /api/healthz, port: 52365}
              periodSeconds: 10
              timeoutSeconds: 5
              failureThreshold: 12

  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext: *non-root
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray-worker
              image: bladeray
              securityContext: *unprivileged
              # Decoding JPEGs on these cores is what feeds the GPU.
              resources:
                requests: {cpu: "7", memory: 24Gi, nvidia.com/gpu: "1"}
                limits: {cpu: "7", memory: 24Gi, nvidia.com/gpu: "1"}
              ports:
                - {name: serve, containerPort: 8000}
                - {name: metrics, containerPort: 8080}
              envFrom: *store
              env: *settings
              startupProbe: *starting
              livenessProbe: *alive
