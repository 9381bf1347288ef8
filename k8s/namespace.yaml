apiVersion: v1
kind: Namespace
metadata:
  name: bladeray
  labels:
    pod-security.kubernetes.io/enforce: restricted
