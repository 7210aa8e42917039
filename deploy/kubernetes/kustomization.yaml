# Needs KEDA, and a secret named `sparsight` with the addresses: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - api.yaml
  - worker.yaml
  - scaling.yaml
patches:
  - path: pod.yaml
    target:
      kind: Deployment
images:
  - name: sparsight
    newName: sparsight  # the name under which you pushed the image
    newTag: 0.2.0
