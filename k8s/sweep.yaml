apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: sweep
spec:
  entrypoint: >-
    python jobs/sweep.py s3://example-bucket/labelled --out s3://example-bucket/sweep
    --device cuda
  suspend: true # Set the two addresses above, and then this to false.
  backoffLimit: 1
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
  rayClusterSpec: {} # From ray-cluster.yaml.
  submitterPodTemplate: {} # From survey.yaml.
