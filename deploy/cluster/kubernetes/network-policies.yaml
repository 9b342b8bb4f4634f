# ZooKeeper and the bookies have no login, and whoever reaches them can read or destroy everything. These policies are
# their only protection, and take effect only under a network plug-in that enforces them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: zookeeper
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: zookeeper }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - { key: app.kubernetes.io/name, operator: In, values: [headrace, bookie, autorecovery] }
      ports:
        - { port: client }
    - from:
        - podSelector:
            matchExpressions:
              - { key: app.kubernetes.io/name, operator: In, values: [zookeeper] }
      ports:
        - { port: quorum }
        - { port: election }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bookie
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: bookie }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - { key: app.kubernetes.io/name, operator: In, values: [headrace, bookie, autorecovery] }
      ports:
        - { port: bookie }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: autorecovery
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: autorecovery }
  policyTypes: [Ingress]
---
# Only this namespace and those labelled for it may reach the client ports.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: headrace
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: headrace }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector:
            matchLabels: { headrace-clients: "true" }
      ports:
        - { port: kafka }
        - { port: amqp }
        - { port: native }
        - { port: http }
    - from:
        - podSelector:
            matchExpressions:
              - { key: app.kubernetes.io/name, operator: In, values: [headrace] }
      ports:
        - { port: peer }
