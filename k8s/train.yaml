apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: train
spec:
  entrypoint: >-
    python jobs/train.py bladeyolo s3://example-bucket/labelled --out s3://example-bucket/model
    --device cuda --workers 2
  suspend: true # Set the two addresses above, and then this to false.
  backoffLimit: 1
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 60
  rayClusterSpec: {} # From ray-cluster.yaml.
  submitterPodTemplate: {} # From survey.yaml.
