# For `promtool test rules`. One sample a minute; `a+bxN` is a, then N steps of b.
rule_files: [../../../deploy/helm/runlore/files/rules.yaml]
evaluation_interval: 1m
tests:
  - name: One install loses its last replica, and another only one of two
    interval: 1m
    input_series:
      - series: runlore_build_info{job="a", pod="1"}
        values: 1x10 stale
      - series: runlore_build_info{job="b", pod="1"}
        values: 1x10 stale
      - series: runlore_build_info{job="b", pod="2"}
        values: 1x200
    alert_rule_test:
      - {alertname: RunLoreDown, eval_time: 14m}
      - alertname: RunLoreDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations:
              summary: No replica of RunLore answers, so alerts get no verdict.
              description: >-
                Look at its pods with `kubectl describe` and `kubectl logs --previous`. If they are
                well, see why Prometheus cannot scrape them on its Targets page.

  - name: A restart under a new name
    interval: 1m
    input_series:
      - series: runlore_build_info{job="a", pod="1"}
        values: 1x10 stale
      - series: runlore_build_info{job="a", pod="2"}
        values: _x14 1x30
    alert_rule_test:
      - {alertname: RunLoreDown, eval_time: 17m}
      - {alertname: RunLoreDown, eval_time: 30m}

  - name: It is first scraped after 20 minutes
    interval: 1m
    input_series:
      - series: runlore_build_info{job="a"}
        values: _x20 1x10
    alert_rule_test:
      - {alertname: RunLoreAbsent, eval_time: 5m}
      - alertname: RunLoreAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Prometheus has no metrics from RunLore, so its other alerts cannot fire.
              description: >-
                Check that RunLore runs, that Prometheus selects its ServiceMonitor or
                VMServiceScrape, and that no NetworkPolicy blocks the scrape.
      - {alertname: RunLoreAbsent, eval_time: 25m}

  - name: One replica loses the database
    interval: 1m
    input_series:
      - series: runlore_database_up{job="a", pod="1"}
        values: 1x10 0x10
      - series: runlore_database_up{job="a", pod="2"}
        values: 1x30
      - series: runlore_database_up{job="b"}
        values: 1x15 0 1x10
    alert_rule_test:
      - {alertname: RunLoreDatabaseDown, eval_time: 12m}
      - alertname: RunLoreDatabaseDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations:
              summary: RunLore cannot read its database, so it cannot take or answer alerts.
              description: >-
                `/readyz` and the log give the database's error. Check the volume, or the PostgreSQL
                server and its credentials.

  - name: A single webhook is refused
    interval: 1m
    input_series:
      - series: runlore_webhooks_rejected_total{job="a", status="401"}
        values: 0x5 1x40
      - series: runlore_webhooks_rejected_total{job="a", status="400"}
        values: 0x45
    alert_rule_test:
      - {alertname: RunLoreWebhooksRejected, eval_time: 5m}
      - alertname: RunLoreWebhooksRejected
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, status: "401"}
            exp_annotations:
              summary: RunLore refuses webhooks with status 401.
              description: >-
                Search its log for "webhook rejected", which names the trigger and the reason. For
                401, give the sender the right token or signing secret. For 400, check the payload's
                format. For 413, raise `limits`. For 503, check the database and its disk.
      - {alertname: RunLoreWebhooksRejected, eval_time: 25m}

  - name: Watchdog stops for one install, and comes every 10 minutes for another
    interval: 1m
    input_series:
      - series: runlore_watchdog_timestamp_seconds{job="a", pod="1"}
        values: 1x4 300x60
      - series: runlore_watchdog_timestamp_seconds{job="b", pod="1"}
        values: 1x9 600x9 1200x9 1800x9
    alert_rule_test:
      - {alertname: RunLoreHeartbeatMissing, eval_time: 24m}
      - alertname: RunLoreHeartbeatMissing
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations: &RunLoreHeartbeatMissing
              summary: The Watchdog alert does not reach RunLore, so real alerts may not either.
              description: >-
                Check that Alertmanager routes Watchdog to RunLore's receiver with a repeat_interval
                of 5m, ahead of any route that drops it. Alertmanager's log says why a delivery
                fails.
      - alertname: RunLoreHeartbeatMissing
        eval_time: 39m
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations: *RunLoreHeartbeatMissing

  - name: A restart does not clear a missing Watchdog
    interval: 1m
    input_series:
      - series: runlore_watchdog_timestamp_seconds{job="a", pod="1"}
        values: 1x25 stale
      - series: runlore_watchdog_timestamp_seconds{job="a", pod="2"}
        values: _x28 1x10
    alert_rule_test:
      - alertname: RunLoreHeartbeatMissing
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations: *RunLoreHeartbeatMissing
      - alertname: RunLoreHeartbeatMissing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations: *RunLoreHeartbeatMissing

  - name: Watchdog never reaches one new install, and reaches another in time
    interval: 1m
    input_series:
      - series: runlore_watchdog_timestamp_seconds{job="a", pod="1"}
        values: _x60 0x20
      - series: runlore_watchdog_timestamp_seconds{job="b", pod="1"}
        values: _x60 0x4 3900x4 4200x4 4500x4
    alert_rule_test:
      - {alertname: RunLoreHeartbeatMissing, eval_time: 68m}
      - alertname: RunLoreHeartbeatMissing
        eval_time: 72m
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations: *RunLoreHeartbeatMissing

  - name: One destination is dead, and another catches up
    interval: 1m
    input_series:
      - series: runlore_outbox_oldest_seconds{job="a", destination="slack"}
        values: 0+60x30
      - series: runlore_outbox_oldest_seconds{job="a", destination="forge"}
        values: 0+60x12 0x20
    alert_rule_test:
      - {alertname: RunLoreDeliveriesStuck, eval_time: 12m}
      - alertname: RunLoreDeliveriesStuck
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, destination: slack}
            exp_annotations:
              summary: What RunLore has for slack has waited over 15 minutes.
              description: >-
                Search its log for "delivery failed", which gives the reason, and check that
                destination's credentials and address. Delivery resumes by itself.

  - name: Incidents wait, and the outbox is left to its own rule
    interval: 1m
    input_series:
      - series: runlore_backlog_oldest_seconds{job="a", queue="incidents"}
        values: 0+60x30
      - series: runlore_backlog_oldest_seconds{job="a", queue="inbox"}
        values: 5x30
      - series: runlore_backlog_oldest_seconds{job="a", queue="outbox"}
        values: 0+60x30
    alert_rule_test:
      - {alertname: RunLoreWorkBackingUp, eval_time: 12m}
      - alertname: RunLoreWorkBackingUp
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, queue: incidents}
            exp_annotations:
              summary: Work in RunLore's incidents queue has waited over 15 minutes.
              description: >-
                Search its log for "failed", and look for a slow source or model on the dashboard.
                If it is only busy, raise `server.workers` or `investigation.concurrency`.

  - name: Two replicas see the same two files
    interval: 1m
    input_series:
      - series: runlore_catalog_entries{job="a", pod="1", state="invalid"}
        values: 0x19 2x30
      - series: runlore_catalog_entries{job="a", pod="2", state="invalid"}
        values: 0x19 2x30
      - series: runlore_catalog_entries{job="a", pod="1", state="valid"}
        values: 9x50
    alert_rule_test:
      - {alertname: RunLoreInvalidEntries, eval_time: 19m}
      - alertname: RunLoreInvalidEntries
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations:
              summary: RunLore's catalog has invalid entries (2), which it skips or serves in part.
              description: >-
                Run `runlore kb validate` on the catalog. It names each file and what to correct.

  - name: A sync fails briefly, and then for good
    interval: 1m
    input_series:
      - series: runlore_catalog_sync_failing{job="a"}
        values: 1x9 0x9 1x30
    alert_rule_test:
      - {alertname: RunLoreCatalogNotSyncing, eval_time: 9m}
      - {alertname: RunLoreCatalogNotSyncing, eval_time: 19m}
      - alertname: RunLoreCatalogNotSyncing
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, job: a}
            exp_annotations:
              summary: RunLore cannot refresh its catalog, so it does not know of newly merged entries.
              description: >-
                Search its log for "catalog not refreshed", and check the repository's address,
                branch and token. The last good copy serves meanwhile.

  - name: One install's only request fails, and another's retry succeeds
    interval: 1m
    input_series:
      - series: runlore_model_requests_total{job="a", provider="openai", result="error"}
        values: 0x5 1x60
      - series: runlore_model_requests_total{job="a", provider="openai", result="ok"}
        values: 7x65
      - series: runlore_model_requests_total{job="b", provider="openai", result="error"}
        values: 0x5 1x60
      - series: runlore_model_requests_total{job="b", provider="openai", result="ok"}
        values: 0x5 3x60
    alert_rule_test:
      - {alertname: RunLoreModelFailing, eval_time: 5m}
      - alertname: RunLoreModelFailing
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, provider: openai}
            exp_annotations:
              summary: Most of RunLore's requests to its openai model fail.
              description: >-
                New faults get only triage. The data gaps of a recent verdict give the model
                server's error. Check `model.base_url`, the key and the quota.
      - {alertname: RunLoreModelFailing, eval_time: 45m}

  - name: One source hangs, mostly unwaited for, and another fails now and then
    interval: 1m
    input_series:
      - series: runlore_source_collections_total{job="a", source="logs", result="timeout"}
        values: 0+1x30
      - series: runlore_source_collections_total{job="a", source="logs", result="not_waited_for"}
        values: 0+5x30
      - series: runlore_source_collections_total{job="a", source="logs", result="ok"}
        values: 0x30
      - series: runlore_source_collections_total{job="a", source="AWS", result="error"}
        values: 0+1x30
      - series: runlore_source_collections_total{job="a", source="AWS", result="ok"}
        values: 0+4x30
    alert_rule_test:
      - {alertname: RunLoreSourceFailing, eval_time: 5m}
      - alertname: RunLoreSourceFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, source: logs}
            exp_annotations:
              summary: RunLore mostly fails to collect evidence from logs.
              description: >-
                Verdicts lack that evidence, and their data gaps say why. Check the source's
                address, credentials and permissions.

  - name: One queue has work set aside, and another only until its next attempt
    interval: 1m
    input_series:
      - series: runlore_set_aside{job="a", queue="inbox"}
        values: 0x5 1x20
      - series: runlore_set_aside{job="a", queue="incidents"}
        values: 0x5 1x2 0x17
    alert_rule_test:
      - {alertname: RunLoreWorkSetAside, eval_time: 8m}
      - alertname: RunLoreWorkSetAside
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: a, queue: inbox}
            exp_annotations:
              summary: Work in RunLore's inbox queue keeps failing, and is set aside.
              description: >-
                Those alerts may have no verdict. Search its log for "set aside", which gives the
                error. The work is kept, and tried again every 10 minutes.

  - name: One task fails every minute, and another once
    interval: 1m
    input_series:
      - series: runlore_task_failures_total{job="a", task="catalog"}
        values: 0x10 1+1x10
      - series: runlore_task_failures_total{job="a", task="pruning"}
        values: 0x10 1x10
    alert_rule_test:
      - {alertname: RunLoreTaskFailing, eval_time: 9m}
      - alertname: RunLoreTaskFailing
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, job: a, task: catalog}
            exp_annotations:
              summary: RunLore's catalog task keeps failing.
              description: >-
                It is restarted each time. Search its log for "background task failed", which gives the error.
