groups:
  - name: headrace-brokers
    rules:
      - alert: HeadraceDown
        expr: up{job="headrace"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: It is down, is still recovering, has lost ZooKeeper, or refuses the login. Its /readyz tells which.

      - alert: HeadraceStoreFailed
        expr: headrace_store_failed == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} takes no more writes"
          description: A write or a sync failed. Find the cause in its log, mend the disk, and restart it.

      - alert: HeadracePublishersHeldBack
        expr: headrace_alarm == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is short of {{ $labels.resource }}"
          description: Publishers wait or are refused. Consumers go on.

      - alert: HeadraceDiskFilling
        expr: predict_linear(headrace_disk_free_bytes[1h], 4 * 3600) < headrace_disk_free_limit_bytes
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} will raise its disk alarm within four hours"
          description: Look for a backlog that holds disk, or a topic whose retention is too long.

      - alert: HeadraceSlowSync
        expr: >-
          histogram_quantile(0.99, sum by (job, instance, le) (rate(headrace_journal_sync_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The journal of {{ $labels.instance }} syncs slowly
          description: Durable publishes wait for these syncs. Give the journal a faster disk, or one of its own.

      - alert: HeadraceEventLoopBlocked
        expr: rate(headrace_event_loop_delay_seconds_sum[5m]) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps its clients waiting"
          description: Its event loop is late for over a quarter of the time. Look for a CPU limit, swapping or overload.

      - alert: HeadraceBundlesUnowned
        expr: max by (job) (headrace_bundles_unowned) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Some bundles of {{ $labels.job }} have no owner
          description: Their partitions, groups and virtual hosts are not served. Run headrace cluster status.

      - alert: HeadraceMetricsIncomplete
        expr: headrace_metrics_source_failed == 1 or headrace_metrics_omitted > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} leaves out series of the source {{ $labels.source }}"
          description: The source fails, is slow, or is over its limit, so other alerts may miss something.

  - name: headrace-backlogs
    rules:
      - alert: HeadraceConsumerBehind
        expr: >-
          max by (job, kind, scope, name, topic) (headrace_backlog_age_seconds > 900 and headrace_backlog_consumers > 0)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.kind }} {{ $labels.name }} in {{ $labels.scope }} is over 15 minutes behind
          description: It has consumers, which are stuck or too slow. Look at its next message in the console.

      # Only one that grows, since dead-letter queues and retired groups keep old messages by design.
      - alert: HeadraceBacklogUnattended
        expr: >-
          max by (job, kind, scope, name, topic) (
            headrace_backlog_age_seconds > 3600
            and headrace_backlog_consumers == 0
            and delta(headrace_backlog_messages[30m]) > 0
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.kind }} {{ $labels.name }} in {{ $labels.scope }} grows and has no consumer
          description: Start its consumers, or delete it if it is no longer wanted.

      - alert: HeadraceBacklogHoldsDisk
        expr: sum by (job, kind, scope, name, topic) (headrace_backlog_held_bytes) > 10 * 2 ^ 30
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.kind }} {{ $labels.name }} in {{ $labels.scope }} holds over 10 GiB
          description: That space comes back only when it is read, purged or deleted.
