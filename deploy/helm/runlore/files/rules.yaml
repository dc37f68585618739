# RunLore's alerts about itself. Route them to people: a deaf RunLore cannot pass them on.
# An install is a cluster, a namespace and a job, whichever of those labels its series have.
# Replicas each report the same database, so its gauges take max() and never sum().
groups:
  - name: runlore
    rules:
      # Found by its own series, so that this holds whatever the scrape job is called.
      - alert: RunLoreDown
        expr: |
          max by (cluster, namespace, job) (max_over_time(runlore_build_info[1d]))
          unless max by (cluster, namespace, job) (runlore_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of RunLore answers, so alerts get no verdict.
          description: >-
            Look at its pods with `kubectl describe` and `kubectl logs --previous`. If they are
            well, see why Prometheus cannot scrape them on its Targets page.

      - alert: RunLoreAbsent
        expr: absent_over_time(runlore_build_info[1d])
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus has no metrics from RunLore, so its other alerts cannot fire.
          description: >-
            Check that RunLore runs, that Prometheus selects its ServiceMonitor or VMServiceScrape,
            and that no NetworkPolicy blocks the scrape.

      - alert: RunLoreDatabaseDown
        expr: min by (cluster, namespace, job) (runlore_database_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: RunLore cannot read its database, so it cannot take or answer alerts.
          description: >-
            `/readyz` and the log give the database's error. Check the volume, or the PostgreSQL
            server and its credentials.

      - alert: RunLoreWebhooksRejected
        expr: |
          sum by (cluster, namespace, job, status) (increase(runlore_webhooks_rejected_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: RunLore refuses webhooks with status {{ $labels.status }}.
          description: >-
            Search its log for "webhook rejected", which names the trigger and the reason. For 401,
            give the sender the right token or signing secret. For 400, check the payload's format.
            For 413, raise `limits`. For 503, check the database and its disk.

      # Watchdog is repeated every 5 minutes, or 10 where Alertmanager's group_interval is also 5.
      # The gauge is 0 until the first one, and max_over_time() carries it across a restart.
      - alert: RunLoreHeartbeatMissing
        expr: |
          time() - max by (cluster, namespace, job) (max_over_time(runlore_watchdog_timestamp_seconds[5m]))
          > 10 * 60
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The Watchdog alert does not reach RunLore, so real alerts may not either.
          description: >-
            Check that Alertmanager routes Watchdog to RunLore's receiver with a repeat_interval of
            5m, ahead of any route that drops it. Alertmanager's log says why a delivery fails.

      - alert: RunLoreDeliveriesStuck
        expr: |
          max by (cluster, namespace, job, destination) (runlore_outbox_oldest_seconds) > 10 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: What RunLore has for {{ $labels.destination }} has waited over 15 minutes.
          description: >-
            Search its log for "delivery failed", which gives the reason, and check that
            destination's credentials and address. Delivery resumes by itself.

      # An investigation takes 5 minutes at most by default, and may wait for one before it.
      - alert: RunLoreWorkBackingUp
        expr: |
          max by (cluster, namespace, job, queue) (runlore_backlog_oldest_seconds{queue!="outbox"}) > 10 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Work in RunLore's {{ $labels.queue }} queue has waited over 15 minutes.
          description: >-
            Search its log for "failed", and look for a slow source or model on the dashboard. If
            it is only busy, raise `server.workers` or `investigation.concurrency`.

      - alert: RunLoreWorkSetAside
        expr: max by (cluster, namespace, job, queue) (runlore_set_aside) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Work in RunLore's {{ $labels.queue }} queue keeps failing, and is set aside.
          description: >-
            Those alerts may have no verdict. Search its log for "set aside", which gives the error.
            The work is kept, and tried again every 10 minutes.

      - alert: RunLoreTaskFailing
        expr: |
          sum by (cluster, namespace, job, task) (increase(runlore_task_failures_total[15m])) > 2
        labels: {severity: warning}
        annotations:
          summary: RunLore's {{ $labels.task }} task keeps failing.
          description: >-
            It is restarted each time. Search its log for "background task failed", which gives the error.

      - alert: RunLoreInvalidEntries
        expr: max by (cluster, namespace, job) (runlore_catalog_entries{state="invalid"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: RunLore's catalog has invalid entries ({{ $value }}), which it skips or serves in part.
          description: >-
            Run `runlore kb validate` on the catalog. It names each file and what to correct.

      - alert: RunLoreCatalogNotSyncing
        expr: max by (cluster, namespace, job) (runlore_catalog_sync_failing) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: RunLore cannot refresh its catalog, so it does not know of newly merged entries.
          description: >-
            Search its log for "catalog not refreshed", and check the repository's address, branch
            and token. The last good copy serves meanwhile.

      # Incidents are rare, so these two go by the share that failed, however few there were.
      - alert: RunLoreModelFailing
        expr: |
          sum by (cluster, namespace, job, provider) (increase(runlore_model_requests_total{result="error"}[30m]))
          / sum by (cluster, namespace, job, provider) (increase(runlore_model_requests_total[30m]))
          > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Most of RunLore's requests to its {{ $labels.provider }} model fail.
          description: >-
            New faults get only triage. The data gaps of a recent verdict give the model server's
            error. Check `model.base_url`, the key and the quota.

      - alert: RunLoreSourceFailing
        expr: |
          sum by (cluster, namespace, job, source) (increase(runlore_source_collections_total{result=~"error|timeout"}[30m]))
          / sum by (cluster, namespace, job, source) (increase(runlore_source_collections_total{result!="not_waited_for"}[30m]))
          > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: RunLore mostly fails to collect evidence from {{ $labels.source }}.
          description: >-
            Verdicts lack that evidence, and their data gaps say why. Check the source's address,
            credentials and permissions.
