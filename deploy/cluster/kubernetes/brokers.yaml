# Where clients start. Kafka and native clients then go on to the pod that owns their topic.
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
kind: Deployment
metadata:
  name: headrace
spec:
  replicas: 3
  minReadySeconds: 10
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels: { app.kubernetes.io/name: headrace }
  template:
    metadata:
      labels: { app.kubernetes.io/name: headrace }
    spec:
      # On SIGTERM a broker hands its bundles over. One that is killed first holds them until its session expires.
      terminationGracePeriodSeconds: 60
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: { app.kubernetes.io/name: headrace }
      containers:
        - name: headrace
          image: headrace
          args:
            - serve
            - --host=0.0.0.0
            - --require-login
            - --admin-user=admin
            - --admin-password-file=/etc/headrace/admin/password
            - --advertised-host=$(POD_IP)
            - --peer-port=7650
            - --memory-budget=256MiB
          env:
            # A variable, so that `headrace cluster status` finds it too.
            - name: HEADRACE_ZOOKEEPER
              value: zookeeper-0.zookeeper:2181,zookeeper-1.zookeeper:2181,zookeeper-2.zookeeper:2181
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
          ports:
            - { name: kafka, containerPort: 9092 }
            - { name: amqp, containerPort: 5672 }
            - { name: native, containerPort: 6650 }
            - { name: http, containerPort: 15672 }
            - { name: peer, containerPort: 7650 }
          # The Service goes on sending new connections for a moment after the pod is marked for deletion.
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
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
            - { name: admin, mountPath: /etc/headrace/admin, readOnly: true }
      volumes:
        - name: admin
          secret: { secretName: headrace-admin }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: headrace
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: headrace }
