# Callers use the Kubernetes service endpoint-serve-svc, port 8000.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: endpoint
spec:
  serveConfigV2: |
    proxy_location: EveryNode
    http_options:
      host: 0.0.0.0
      port: 8000
      request_timeout_s: 600
    applications:
      - name: bladeray
        route_prefix: /
        import_path: bladeray.distributed.endpoint.application:build
        args:
          models: [cascade, scn, bladeyolo]
          device: cuda
          min_replicas: 1
          max_replicas: 8
  rayClusterConfig: {} # From ray-cluster.yaml.
