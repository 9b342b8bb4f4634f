apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes.yaml
images:
  # Set newName to where you pushed the image that deploy/Dockerfile builds.
  - name: headrace
    newName: headrace
    newTag: 0.1.0
