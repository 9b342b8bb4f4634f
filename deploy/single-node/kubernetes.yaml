apiVersion: v1
kind: Service
metadata:
  name: headrace
spec:
  selector: { app.kubernetes.io/name: headrace }
  ports:
    - { name: kafka, port: 9092 }
    - { name: amqp, port: 5672 }
    - { name: native, port: 6650 }
    - { name: http, port: 15672 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: headrace
spec:
  serviceName: headrace
  # A second replica would be another broker with data of its own. For more than one, use ../cluster.
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: headrace }
  template:
    metadata:
      labels: { app.kubernetes.io/name: headrace }
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: headrace
          image: headrace
          args:
            - serve
            - --data-dir=/var/lib/headrace/data
            - --host=0.0.0.0
            - --require-login
            - --admin-user=admin
            - --admin-password-file=/etc/headrace/admin/password
            - --advertised-host=headrace.$(NAMESPACE).svc
            - --memory-budget=256MiB
          env:
            - name: NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
          ports:
            - { name: kafka, containerPort: 9092 }
            - { name: amqp, containerPort: 5672 }
            - { name: native, containerPort: 6650 }
            - { name: http, containerPort: 15672 }
          # /healthz answers from the moment that the port is bound, and fails only when a restart is the remedy.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          # Keep the limit well above --memory-budget, which covers only caches and data in flight.
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/headrace }
            - { name: admin, mountPath: /etc/headrace/admin, readOnly: true }
      volumes:
        - name: admin
          secret: { secretName: headrace-admin }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 50Gi }
---
# Only this namespace and those labelled for it may reach the ports.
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
