apiVersion: v1
kind: Service
metadata:
  name: bookie
spec:
  clusterIP: None
  # A bookie registers in ZooKeeper before its probe passes, and brokers look its name up at once.
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: bookie }
  ports:
    - { name: bookie, port: 3181 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: bookie
spec:
  serviceName: bookie
  # One more than a ledger's ensemble, so that there is somewhere to restore a lost bookie's copies.
  # Raise it freely. Before lowering it, see "Removing a bookie" in deploy/README.md.
  replicas: 4
  podManagementPolicy: Parallel
  minReadySeconds: 30
  selector:
    matchLabels: { app.kubernetes.io/name: bookie }
  template:
    metadata:
      labels: { app.kubernetes.io/name: bookie }
    spec:
      # Time to flush, which spares the next start a replay of the journal.
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10000
        runAsGroup: 10000
        fsGroup: 10000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: { app.kubernetes.io/name: bookie }
      # The image's entry point is left out: it rewrites the configuration in place.
      initContainers:
        - name: format
          image: &image apache/bookkeeper:4.17.3
          # The second command refuses if a cluster exists, so a bookie that loses the race just tries again.
          command:
            - sh
            - -c
            - /opt/bookkeeper/bin/bookkeeper shell whatisinstanceid || /opt/bookkeeper/bin/bookkeeper shell initnewcluster
          env: &env
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - { name: BOOKIE_ADDRESS, value: "$(POD_NAME).bookie.$(NAMESPACE).svc" }
            - {
                name: ZOOKEEPER_SERVERS,
                value: "zookeeper-0.zookeeper:2181;zookeeper-1.zookeeper:2181;zookeeper-2.zookeeper:2181",
              }
            - { name: BOOKIE_CONF, value: /etc/bookkeeper/bookkeeper.conf }
            - { name: BOOKIE_LOG_DIR, value: /tmp }
            - { name: BOOKIE_EXTRA_OPTS, value: -Dbookkeeper.shell.log.dir=/tmp }
            - { name: BOOKIE_MEM_OPTS, value: "-Xmx1g -XX:MaxDirectMemorySize=2g" }
          resources: &resources
            requests: { cpu: "1", memory: 4Gi }
            limits: { memory: 4Gi }
          securityContext: &security
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts: &mounts
            - { name: config, mountPath: /etc/bookkeeper }
            - { name: tmp, mountPath: /tmp }
            - { name: journal, mountPath: /bookie/journal }
            - { name: ledgers, mountPath: /bookie/ledgers }
      containers:
        - name: bookie
          image: *image
          command: [/opt/bookkeeper/bin/bookkeeper, bookie]
          env: *env
          ports:
            - { name: bookie, containerPort: 3181 }
            - { name: http, containerPort: 8080 }
          # Replaying the journal after a crash can take minutes.
          startupProbe:
            httpGet: { path: /api/v1/bookie/is_ready, port: http }
            periodSeconds: 5
            failureThreshold: 360
          livenessProbe:
            httpGet: { path: /heartbeat, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /api/v1/bookie/is_ready, port: http }
            timeoutSeconds: 5
          resources: *resources
          securityContext: *security
          volumeMounts: *mounts
      volumes:
        - { name: config, configMap: { name: bookkeeper } }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    # Every acknowledgement waits for a sync of this one, so give it the storage class with the lowest latency.
    - metadata: { name: journal }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
    - metadata: { name: ledgers }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 100Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bookie
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: bookie }
