apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: survey
spec:
  entrypoint: >-
    python jobs/survey.py s3://example-bucket/photos --out s3://example-bucket/report
    --device cuda
  suspend: true # Set the two addresses above, and then this to false.
  backoffLimit: 2 # A retry continues where the last try stopped.
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
  rayClusterSpec: {} # From ray-cluster.yaml.
  submitterPodTemplate:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: submitter
          image: bladeray
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "1", memory: 1Gi}
