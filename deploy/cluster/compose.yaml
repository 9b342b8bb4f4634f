# A whole cluster on one machine, to try it and to test against. It survives the loss of a container, not of the machine.
name: headrace-cluster

x-zookeeper: &zookeeper
  image: zookeeper:3.9.4
  user: "1000:1000"
  networks: [storage]
  cap_drop: [ALL]
  restart: unless-stopped
  # A server reports a mode only while it is part of a quorum.
  healthcheck:
    test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/2181 && echo srvr >&3 && grep ^Mode <&3"]
    interval: 5s
    start_period: 60s

x-zookeeper-environment: &zookeeper-environment
  ZOO_SERVERS: >-
    server.1=zookeeper-1:2888:3888;2181
    server.2=zookeeper-2:2888:3888;2181
    server.3=zookeeper-3:2888:3888;2181
  # Sessions expire on a tick, so its length adds to the time that a dead broker's takeover needs.
  ZOO_TICK_TIME: 1000
  ZOO_INIT_LIMIT: 20
  ZOO_SYNC_LIMIT: 5
  ZOO_AUTOPURGE_PURGEINTERVAL: 1
  ZOO_ADMINSERVER_ENABLED: "false"
  ZOO_CFG_EXTRA: quorumListenOnAllIPs=true maxSessionTimeout=60000
  ZK_SERVER_HEAP: 256

x-bookkeeper: &bookkeeper
  image: apache/bookkeeper:4.17.3
  # The image's own entry point rewrites the configuration in place.
  entrypoint: [/opt/bookkeeper/bin/bookkeeper]
  command: [bookie]
  user: "10000:10000"
  networks: [storage]
  cap_drop: [ALL]
  restart: unless-stopped
  stop_grace_period: 2m
  depends_on:
    format: { condition: service_completed_successfully }
  healthcheck:
    test: [CMD, wget, -qO-, "http://127.0.0.1:8080/api/v1/bookie/is_ready"]
    interval: 5s
    start_period: 5m

x-bookkeeper-environment: &bookkeeper-environment
  ZOOKEEPER_SERVERS: zookeeper-1:2181;zookeeper-2:2181;zookeeper-3:2181
  BOOKIE_CONF: /etc/bookkeeper/bookkeeper.conf
  BOOKIE_LOG_DIR: /tmp
  BOOKIE_EXTRA_OPTS: -Dbookkeeper.shell.log.dir=/tmp
  BOOKIE_MEM_OPTS: -Xmx256m -XX:MaxDirectMemorySize=512m

x-bookkeeper-config: &bookkeeper-config ./bookkeeper.conf:/etc/bookkeeper/bookkeeper.conf:ro

x-broker: &broker
  image: headrace:0.1.0
  pull_policy: never
  networks: [default, storage]
  secrets: [admin-password]
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  # On SIGTERM a broker hands its bundles over. One that is killed first holds them until its session expires.
  stop_grace_period: 1m
  depends_on:
    bookie-1: { condition: service_healthy }
    bookie-2: { condition: service_healthy }
    bookie-3: { condition: service_healthy }

x-broker-environment: &broker-environment
  HEADRACE_ZOOKEEPER: zookeeper-1:2181,zookeeper-2:2181,zookeeper-3:2181
  HEADRACE_HOST: 0.0.0.0
  HEADRACE_ADVERTISED_HOST: localhost
  HEADRACE_REQUIRE_LOGIN: "true"
  HEADRACE_ADMIN_USER: admin
  HEADRACE_ADMIN_PASSWORD_FILE: /run/secrets/admin-password

services:
  zookeeper-1:
    <<: *zookeeper
    environment: { <<: *zookeeper-environment, ZOO_MY_ID: 1 }
    volumes: ["zookeeper-1:/data", "zookeeper-1-log:/datalog"]
  zookeeper-2:
    <<: *zookeeper
    environment: { <<: *zookeeper-environment, ZOO_MY_ID: 2 }
    volumes: ["zookeeper-2:/data", "zookeeper-2-log:/datalog"]
  zookeeper-3:
    <<: *zookeeper
    environment: { <<: *zookeeper-environment, ZOO_MY_ID: 3 }
    volumes: ["zookeeper-3:/data", "zookeeper-3-log:/datalog"]

  # Gives the bookies their volumes, which Docker creates for root, and formats BookKeeper's metadata the first time.
  format:
    <<: *bookkeeper
    user: "0:0"
    cap_add: [CHOWN, DAC_READ_SEARCH]
    entrypoint: [sh, -ec]
    command:
      - |
        chown 10000:10000 /volumes/*
        /opt/bookkeeper/bin/bookkeeper shell whatisinstanceid || /opt/bookkeeper/bin/bookkeeper shell initnewcluster
    environment: { <<: *bookkeeper-environment, BOOKIE_ADDRESS: format }
    volumes:
      [*bookkeeper-config, "bookie-1:/volumes/1", "bookie-2:/volumes/2", "bookie-3:/volumes/3", "bookie-4:/volumes/4"]
    restart: "no"
    healthcheck: { disable: true }
    depends_on:
      zookeeper-1: { condition: service_healthy }
      zookeeper-2: { condition: service_healthy }

  bookie-1:
    <<: *bookkeeper
    environment: { <<: *bookkeeper-environment, BOOKIE_ADDRESS: bookie-1 }
    volumes: [*bookkeeper-config, "bookie-1:/bookie"]
  bookie-2:
    <<: *bookkeeper
    environment: { <<: *bookkeeper-environment, BOOKIE_ADDRESS: bookie-2 }
    volumes: [*bookkeeper-config, "bookie-2:/bookie"]
  bookie-3:
    <<: *bookkeeper
    environment: { <<: *bookkeeper-environment, BOOKIE_ADDRESS: bookie-3 }
    volumes: [*bookkeeper-config, "bookie-3:/bookie"]
  bookie-4:
    <<: *bookkeeper
    environment: { <<: *bookkeeper-environment, BOOKIE_ADDRESS: bookie-4 }
    volumes: [*bookkeeper-config, "bookie-4:/bookie"]
  autorecovery:
    <<: *bookkeeper
    command: [autorecovery]
    environment: { <<: *bookkeeper-environment, BOOKIE_ADDRESS: autorecovery }
    volumes: [*bookkeeper-config]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8080/heartbeat"]
      interval: 5s
      start_period: 60s

  # Kafka and native clients are sent on to the advertised host and the port that the broker listens on, so each broker
  # has ports of its own, the same inside and out. They are published on loopback only, since without TLS a password
  # crosses the network in the clear. For clients in other containers, advertise each broker by its service's name instead.
  broker-1:
    <<: *broker
    # The other two run the image that this one builds.
    pull_policy: build
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    command:
      - serve
      - --peer-host=broker-1
      - --kafka-port=9092
      - --amqp-port=5672
      - --native-port=6650
      - --http-port=15672
    environment: { <<: *broker-environment, HEALTHCHECK_PORT: 15672 }
    ports: ["127.0.0.1:9092:9092", "127.0.0.1:5672:5672", "127.0.0.1:6650:6650", "127.0.0.1:15672:15672"]
  broker-2:
    <<: *broker
    command:
      - serve
      - --peer-host=broker-2
      - --kafka-port=9093
      - --amqp-port=5673
      - --native-port=6651
      - --http-port=15673
    environment: { <<: *broker-environment, HEALTHCHECK_PORT: 15673 }
    ports: ["127.0.0.1:9093:9093", "127.0.0.1:5673:5673", "127.0.0.1:6651:6651", "127.0.0.1:15673:15673"]
  broker-3:
    <<: *broker
    command:
      - serve
      - --peer-host=broker-3
      - --kafka-port=9094
      - --amqp-port=5674
      - --native-port=6652
      - --http-port=15674
    environment: { <<: *broker-environment, HEALTHCHECK_PORT: 15674 }
    ports: ["127.0.0.1:9094:9094", "127.0.0.1:5674:5674", "127.0.0.1:6652:6652", "127.0.0.1:15674:15674"]

networks:
  default:
  # ZooKeeper and the bookies have no login, so only brokers share a network with them.
  storage:
    internal: true

secrets:
  # See ../README.md for how to make it.
  admin-password:
    file: ../admin-password

volumes:
  zookeeper-1:
  zookeeper-1-log:
  zookeeper-2:
  zookeeper-2-log:
  zookeeper-3:
  zookeeper-3-log:
  bookie-1:
  bookie-2:
  bookie-3:
  bookie-4:
