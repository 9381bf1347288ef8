# Whoever can use Ray's own ports can run code, so they stay inside the namespace.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ray-ports-stay-inside
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
    # The operator submits jobs and deploys the endpoint through the dashboard.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: ray-system}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
      ports:
        - port: 8265
    # Prometheus.
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: 8080
    # The endpoint, which checks its own token.
    - ports:
        - port: 8000
