apiVersion: v1
kind: Service
metadata:
  name: zookeeper
spec:
  clusterIP: None
  # No server is ready until it has found the others.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: zookeeper }
  ports:
    - { name: client, port: 2181 }
    - { name: quorum, port: 2888 }
    - { name: election, port: 3888 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: zookeeper
spec:
  serviceName: zookeeper
  # ZOO_SERVERS below, the bookies, AutoRecovery and the brokers each list the three by name.
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app.kubernetes.io/name: zookeeper }
  template:
    metadata:
      labels: { app.kubernetes.io/name: zookeeper }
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
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: { app.kubernetes.io/name: zookeeper }
      containers:
        - name: zookeeper
          image: zookeeper:3.9.4
          command:
            - bash
            - -c
            - ZOO_MY_ID=$((${HOSTNAME##*-} + 1)) exec /docker-entrypoint.sh zkServer.sh start-foreground
          env:
            - name: ZOO_SERVERS
              value: >-
                server.1=zookeeper-0.zookeeper:2888:3888;2181
                server.2=zookeeper-1.zookeeper:2888:3888;2181
                server.3=zookeeper-2.zookeeper:2888:3888;2181
            # Sessions expire on a tick, so its length adds to the time that a dead broker's takeover needs.
            - { name: ZOO_TICK_TIME, value: "1000" }
            - { name: ZOO_INIT_LIMIT, value: "20" }
            - { name: ZOO_SYNC_LIMIT, value: "5" }
            - { name: ZOO_AUTOPURGE_PURGEINTERVAL, value: "1" }
            - { name: ZOO_ADMINSERVER_ENABLED, value: "false" }
            # Just after a restart a server's own name may still resolve to its last address, which it cannot bind.
            - { name: ZOO_CFG_EXTRA, value: quorumListenOnAllIPs=true maxSessionTimeout=60000 }
          ports:
            - { name: client, containerPort: 2181 }
            - { name: quorum, containerPort: 2888 }
            - { name: election, containerPort: 3888 }
          livenessProbe:
            tcpSocket: { port: client }
            failureThreshold: 6
          # A server reports a mode only while it is part of a quorum.
          readinessProbe:
            exec:
              command: [bash, -c, "exec 3<>/dev/tcp/127.0.0.1/2181 && echo srvr >&3 && grep ^Mode <&3"]
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 1536Mi }
            limits: { memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data, subPath: snapshots }
            - { name: data, mountPath: /datalog, subPath: log }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: zookeeper
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: zookeeper }
