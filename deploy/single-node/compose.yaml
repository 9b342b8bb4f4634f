name: headrace

services:
  headrace:
    image: headrace:0.1.0
    pull_policy: build
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    command:
      - serve
      - --data-dir=/var/lib/headrace/data
      - --host=0.0.0.0
      - --require-login
      - --admin-user=admin
      - --admin-password-file=/run/secrets/admin-password
      # Kafka and native clients are sent on to this name. For clients in other containers, set it to `headrace`.
      - --advertised-host=${HEADRACE_ADVERTISED_HOST:-${HEADRACE_HOST:-localhost}}
    secrets: [admin-password]
    # On loopback only, since without TLS a password crosses the network in the clear.
    ports:
      - 127.0.0.1:9092:9092
      - 127.0.0.1:5672:5672
      - 127.0.0.1:6650:6650
      - 127.0.0.1:15672:15672
    volumes:
      - data:/var/lib/headrace
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 30s

secrets:
  # See ../README.md for how to make it.
  admin-password:
    file: ../admin-password

volumes:
  data:
