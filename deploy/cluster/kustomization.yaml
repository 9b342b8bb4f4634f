apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/zookeeper.yaml
  - kubernetes/bookies.yaml
  - kubernetes/autorecovery.yaml
  - kubernetes/brokers.yaml
  - kubernetes/network-policies.yaml
configMapGenerator:
  - name: bookkeeper
    files: [bookkeeper.conf]
images:
  # Set newName to where you pushed the image that deploy/Dockerfile builds.
  - name: headrace
    newName: headrace
    newTag: 0.1.0
