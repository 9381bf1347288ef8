# See docs/clusters.md. Needs KubeRay 1.6 or later, and the two secrets that ray-cluster.yaml names.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bladeray

resources:
  - namespace.yaml
  - network-policy.yaml
  - ray-cluster.yaml
  - survey.yaml
  - train.yaml
  - sweep.yaml
  - endpoint.yaml

images:
  - name: bladeray
    newName: registry.example.com/bladeray
    newTag: 0.1.0

# Each workload gets a Ray cluster of its own, copied from the one description.
replacements:
  - source: {kind: RayCluster, fieldPath: spec}
    targets:
      - select: {kind: RayJob}
        fieldPaths: [spec.rayClusterSpec]
      - select: {kind: RayService}
        fieldPaths: [spec.rayClusterConfig]
  - source: {kind: RayJob, name: survey, fieldPath: spec.submitterPodTemplate}
    targets:
      - select: {kind: RayJob, name: train}
        fieldPaths: [spec.submitterPodTemplate]
      - select: {kind: RayJob, name: sweep}
        fieldPaths: [spec.submitterPodTemplate]
