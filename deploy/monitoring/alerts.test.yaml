# For `promtool test rules`. Each alert fires for the first of its cases, and not for the second.
rule_files: [alerts.yaml]

tests:
  - interval: 1m
    input_series:
      - series: up{job="headrace", instance="a"}
        values: "0x5"
      - series: up{job="headrace", instance="b"}
        values: "1 1 0 1 1"
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="HeadraceDown", alertstate="firing"})
        eval_time: 3m
        exp_samples: [{ labels: '{instance="a"}', value: 1 }]
  - interval: 1m
    input_series:
      - series: headrace_store_failed{job="headrace", instance="a"}
        values: "0 1"
      - series: headrace_store_failed{job="headrace", instance="b"}
        values: "0 0"
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="HeadraceStoreFailed", alertstate="firing"})
        eval_time: 1m
        exp_samples: [{ labels: '{instance="a"}', value: 1 }]
  - interval: 1m
    input_series:
      - series: headrace_alarm{job="headrace", instance="a", resource="disk"}
        values: "1x3"
      - series: headrace_alarm{job="headrace", instance="a", resource="memory"}
        values: "0 0 1"
    promql_expr_test:
      - expr: count by (resource) (ALERTS{alertname="HeadracePublishersHeldBack", alertstate="firing"})
        eval_time: 2m
        exp_samples: [{ labels: '{resource="disk"}', value: 1 }]
  - interval: 1m
    input_series:
      - series: headrace_disk_free_bytes{job="headrace", instance="a"}
        values: "2000-10x60"
      - series: headrace_disk_free_limit_bytes{job="headrace", instance="a"}
        values: "50x60"
      - series: headrace_disk_free_bytes{job="headrace", instance="b"}
        values: "2000-1x60"
      - series: headrace_disk_free_limit_bytes{job="headrace", instance="b"}
        values: "50x60"
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="HeadraceDiskFilling", alertstate="firing"})
        eval_time: 60m
        exp_samples: [{ labels: '{instance="a"}', value: 1 }]
  - interval: 1m
    input_series:
      - series: headrace_journal_sync_duration_seconds_bucket{job="headrace", instance="a", le="0.25"}
        values: "0+90x20"
      - series: headrace_journal_sync_duration_seconds_bucket{job="headrace", instance="a", le="1"}
        values: "0+100x20"
      - series: headrace_journal_sync_duration_seconds_bucket{job="headrace", instance="a", le="+Inf"}
        values: "0+100x20"
      - series: headrace_journal_sync_duration_seconds_bucket{job="headrace", instance="b", le="0.25"}
        values: "0+100x20"
      - series: headrace_journal_sync_duration_seconds_bucket{job="headrace", instance="b", le="1"}
        values: "0+100x20"
      - series: headrace_journal_sync_duration_seconds_bucket{job="headrace", instance="b", le="+Inf"}
        values: "0+100x20"
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="HeadraceSlowSync", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{instance="a"}', value: 1 }]
  - interval: 1m
    input_series:
      - series: headrace_event_loop_delay_seconds_sum{job="headrace", instance="a"}
        values: "0+30x20"
      - series: headrace_event_loop_delay_seconds_sum{job="headrace", instance="b"}
        values: "0+1x20"
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="HeadraceEventLoopBlocked", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{instance="a"}', value: 1 }]
  - interval: 1m
    input_series:
      - series: headrace_bundles_unowned{job="headrace", instance="a"}
        values: "4x3"
      - series: headrace_bundles_unowned{job="other", instance="b"}
        values: "0 0 4 0"
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="HeadraceBundlesUnowned", alertstate="firing"})
        eval_time: 3m
        exp_samples: [{ labels: '{job="headrace"}', value: 1 }]
  - interval: 1m
    input_series:
      - series: headrace_metrics_source_failed{job="headrace", instance="a", source="group"}
        values: "0x11"
      - series: headrace_metrics_omitted{job="headrace", instance="a", source="group"}
        values: "5x11"
      - series: headrace_metrics_omitted{job="headrace", instance="a", source="queue"}
        values: "0x11"
    promql_expr_test:
      - expr: count by (source) (ALERTS{alertname="HeadraceMetricsIncomplete", alertstate="firing"})
        eval_time: 11m
        exp_samples: [{ labels: '{source="group"}', value: 1 }]
  - interval: 1m
    input_series:
      - series: headrace_backlog_age_seconds{job="headrace", instance="a", kind="queue", scope="/", name="stuck"}
        values: "800+60x10"
      - series: headrace_backlog_consumers{job="headrace", instance="a", kind="queue", scope="/", name="stuck"}
        values: "1x10"
      - series: headrace_backlog_age_seconds{job="headrace", instance="a", kind="queue", scope="/", name="dead"}
        values: "800+60x10"
      - series: headrace_backlog_consumers{job="headrace", instance="a", kind="queue", scope="/", name="dead"}
        values: "0x10"
    promql_expr_test:
      - expr: count by (name) (ALERTS{alertname="HeadraceConsumerBehind", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{ labels: '{name="stuck"}', value: 1 }]
  - interval: 1m
    input_series:
      - series: headrace_backlog_age_seconds{job="headrace", instance="a", kind="queue", scope="/", name="growing"}
        values: "4000+60x10"
      - series: headrace_backlog_consumers{job="headrace", instance="a", kind="queue", scope="/", name="growing"}
        values: "0x10"
      - series: headrace_backlog_messages{job="headrace", instance="a", kind="queue", scope="/", name="growing"}
        values: "1+1x10"
      - series: headrace_backlog_age_seconds{job="headrace", instance="a", kind="queue", scope="/", name="dead"}
        values: "4000+60x10"
      - series: headrace_backlog_consumers{job="headrace", instance="a", kind="queue", scope="/", name="dead"}
        values: "0x10"
      - series: headrace_backlog_messages{job="headrace", instance="a", kind="queue", scope="/", name="dead"}
        values: "5x10"
    promql_expr_test:
      - expr: count by (name) (ALERTS{alertname="HeadraceBacklogUnattended", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{ labels: '{name="growing"}', value: 1 }]
  - interval: 1m
    input_series:
      - series: headrace_backlog_held_bytes{job="headrace", instance="a", kind="queue", scope="/", name="large"}
        values: "11000000000x16"
      - series: headrace_backlog_held_bytes{job="headrace", instance="a", kind="queue", scope="/", name="small"}
        values: "1000x16"
    promql_expr_test:
      - expr: count by (name) (ALERTS{alertname="HeadraceBacklogHoldsDisk", alertstate="firing"})
        eval_time: 16m
        exp_samples: [{ labels: '{name="large"}', value: 1 }]
