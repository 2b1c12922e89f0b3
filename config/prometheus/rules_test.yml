rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a healthy txmon raises nothing, despite a rare bad record and a passing lag
    interval: 1m
    input_series:
      - {series: 'up{job="txmon"}', values: 1x90}
      - {series: txmon_cycle_timestamp_seconds, values: 0+60x90}
      - {series: txmon_ready, values: 0 1x89}
      - {series: txmon_troubles, values: 0x90}
      - {series: txmon_records_total, values: 0+1000x90}
      - {series: 'txmon_records_rejected_total{reason="malformed"}', values: 0+1x90}
      - {series: txmon_lag_seconds, values: 900x5 0x84}
      - {series: 'txmon_outbox_oldest_timestamp_seconds{channel="slack"}', values: 0x90}
      - {series: 'txmon_deliveries_abandoned_total{channel="slack"}', values: 0x90}
      - {series: txmon_checkpoint_failures_total, values: 0x90}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[90m])
        eval_time: 90m
        exp_samples: []

  - name: down
    interval: 1m
    input_series:
      - {series: 'up{job="txmon"}', values: 1 0x5}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: [{labels: '{alertname="TxmonDown"}', value: 1}]

  - name: never scraped
    interval: 1m
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: [{labels: '{alertname="TxmonDown"}', value: 1}]

  - name: stalled
    interval: 1m
    input_series:
      - &up {series: 'up{job="txmon"}', values: 1x90}
      - {series: txmon_cycle_timestamp_seconds, values: 0 60x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: [{labels: '{alertname="TxmonStalled"}', value: 1}]

  - name: in trouble
    interval: 1m
    input_series:
      - *up
      - {series: txmon_ready, values: 1x15}
      - {series: txmon_troubles, values: 1x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples: [{labels: '{alertname="TxmonInTrouble"}', value: 1}]

  - name: starved
    interval: 1m
    input_series:
      - *up
      - {series: txmon_records_total, values: 0+100x9 900x80}
    promql_expr_test:
      - expr: *firing
        eval_time: 60m
        exp_samples: []
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="TxmonStarved"}', value: 1}]

  - name: one shipper of two is dead
    interval: 1m
    input_series:
      - *up
      - {series: txmon_records_total, values: 0+100x90}
      - {series: 'txmon_server_events_total{server="east"}', values: 0+100x90}
      - {series: 'txmon_server_events_total{server="west"}', values: 0+100x9 900x80}
      - {series: 'txmon_server_events_total{server="long-gone"}', values: 900x90}
    alert_rule_test:
      - alertname: TxmonStarved
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning, server: west}
            exp_annotations:
              summary: txmon has read nothing from west for an hour
              description: Unless the database is idle, check its logging and the shipper.

  - name: lagging
    interval: 1m
    input_series:
      - {series: txmon_lag_seconds, values: 600x15}
    alert_rule_test:
      - alertname: TxmonLagging
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: txmon is 10m 0s behind the log
              description: Alerts come late. Give it more CPU, or spread the servers over more workers.

  - name: cannot parse
    interval: 1m
    input_series:
      - {series: txmon_records_total, values: 0+1000x30}
      - {series: 'txmon_records_rejected_total{reason="malformed"}', values: 0+400x30}
      - {series: 'txmon_records_rejected_total{reason="too_long"}', values: 0+100x30}
    alert_rule_test:
      - alertname: TxmonCannotParse
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: txmon cannot read 50% of the records
              description: The log's format may have changed. Run txmon check.

  - name: cannot deliver to one channel of two
    interval: 1m
    input_series:
      - {series: 'txmon_outbox_oldest_timestamp_seconds{channel="slack"}', values: 0 60x15}
      - {series: 'txmon_outbox_oldest_timestamp_seconds{channel="file"}', values: 0x16}
    alert_rule_test:
      - alertname: TxmonCannotDeliver
        eval_time: 5m
      - alertname: TxmonCannotDeliver
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, channel: slack}
            exp_annotations:
              summary: Alerts are stuck on the way to slack
              description: They are kept, and txmon keeps trying. Its log has the channel's answer.

  - name: refused
    interval: 1m
    input_series:
      - *up
      - {series: 'txmon_deliveries_abandoned_total{channel="slack"}', values: 0 0 1x5}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: [{labels: '{alertname="TxmonAlertRefused"}', value: 1}]

  - name: cannot save
    interval: 1m
    input_series:
      - *up
      - {series: txmon_checkpoint_failures_total, values: 0+2x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples: [{labels: '{alertname="TxmonCannotSave"}', value: 1}]
