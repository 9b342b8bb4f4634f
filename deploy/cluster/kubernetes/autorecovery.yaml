# Restores the copies that a lost bookie held. It keeps its state in ZooKeeper, and no client waits for it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: autorecovery
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: autorecovery }
  template:
    metadata:
      labels: { app.kubernetes.io/name: autorecovery }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10000
        runAsGroup: 10000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: autorecovery
          image: apache/bookkeeper:4.17.3
          # Until the bookies have formatted the cluster, it only waits.
          command:
            - sh
            - -c
            - >-
              until /opt/bookkeeper/bin/bookkeeper shell whatisinstanceid; do sleep 5; done;
              exec /opt/bookkeeper/bin/bookkeeper autorecovery
          env:
            - name: BOOKIE_ADDRESS
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - {
                name: ZOOKEEPER_SERVERS,
                value: "zookeeper-0.zookeeper:2181;zookeeper-1.zookeeper:2181;zookeeper-2.zookeeper:2181",
              }
            - { name: BOOKIE_CONF, value: /etc/bookkeeper/bookkeeper.conf }
            - { name: BOOKIE_LOG_DIR, value: /tmp }
            - { name: BOOKIE_EXTRA_OPTS, value: -Dbookkeeper.shell.log.dir=/tmp }
            - { name: BOOKIE_MEM_OPTS, value: "-Xmx256m -XX:MaxDirectMemorySize=512m" }
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /heartbeat, port: http }
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /heartbeat, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 250m, memory: 1536Mi }
            limits: { memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/bookkeeper }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: bookkeeper } }
        - { name: tmp, emptyDir: {} }
