global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: headrace
    # List every broker of a cluster, since each reports only what it owns.
    static_configs:
      - targets: ["127.0.0.1:15672"]
    # Where clients must log in: a token of a user with the monitoring tag.
    # authorization:
    #   credentials_file: /etc/prometheus/headrace-token
