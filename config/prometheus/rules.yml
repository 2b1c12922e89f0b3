# Alerts about txmon itself. What it finds in the database goes through its own channels.
# Test with: promtool test rules rules_test.yml
groups:
  - name: txmon
    rules:
      - alert: TxmonDown
        expr: up{job="txmon"} == 0 or absent(up{job="txmon"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: txmon cannot be scraped, so nothing may be watching the database
          description: Check the service and its log.

      - alert: TxmonStalled
        expr: time() - txmon_cycle_timestamp_seconds > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: txmon's main loop has stopped
          description: Restart it. It goes on from its last checkpoint.

      - alert: TxmonInTrouble
        expr: txmon_ready == 0 or txmon_troubles > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: txmon is not ready, or has a problem of its own
          description: Its status page and its log say what is wrong.

      - alert: TxmonStarved
        # Everything, or else one server that was active in the past day.
        expr: |
          increase(txmon_records_total[30m]) == 0
            or ignoring (server) (
              increase(txmon_server_events_total[30m]) == 0
                and increase(txmon_server_events_total[1d]) > 0
            )
            or ignoring (server) txmon_silent_servers > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: txmon has read nothing from {{ or $labels.server "one or more servers" }} for an hour
          description: Unless the database is idle, check its logging and the shipper.

      - alert: TxmonLagging
        expr: txmon_lag_seconds > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: txmon is {{ $value | humanizeDuration }} behind the log
          description: Alerts come late. Give it more CPU, or spread the servers over more workers.

      - alert: TxmonCannotParse
        expr: |
          sum without (reason) (rate(txmon_records_rejected_total[10m]))
            / rate(txmon_records_total[10m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: txmon cannot read {{ $value | humanizePercentage }} of the records
          description: The log's format may have changed. Run txmon check.

      - alert: TxmonCannotDeliver
        expr: time() - (txmon_outbox_oldest_timestamp_seconds > 0) > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Alerts are stuck on the way to {{ $labels.channel }}
          description: They are kept, and txmon keeps trying. Its log has the channel's answer.

      - alert: TxmonAlertRefused
        expr: increase(txmon_deliveries_abandoned_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: An alert for {{ $labels.channel }} was given up
          description: The outbox was full, or a later step replaced a refused one. See txmon incidents.

      - alert: TxmonCannotSave
        expr: increase(txmon_checkpoint_failures_total[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: txmon cannot save its state
          description: Check the disk that holds its state directory.
