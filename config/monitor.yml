# txmon run --config monitor.yml
# Only `sources` is required. docs/configuration.md lists every key.
# A value may be ${VARIABLE}, ${VARIABLE:-default} or ${file:PATH}, which keeps secrets out of here.

state_directory: /var/lib/txmon

sources:
  - type: file
    path: /var/log/postgresql/*.json  # the format is recognised from the content
    server: main  # a name that survives a failover: the model is kept under it

  # - type: kafka
  #   brokers: [kafka-1:9093, kafka-2:9093]
  #   topics: [postgres-log]
  #   tls: true
  #   sasl:
  #     mechanism: SCRAM-SHA-512
  #     username: txmon
  #     password: ${KAFKA_PASSWORD}

detection:
  sensitivity: normal
  # sensitive_tables: [payment_methods, "hr.*"]

# What must never happen, however often it does. policies.yml has more examples.
# policies:
#   - name: cards-are-for-checkout
#     match: {table: payment_methods}
#     exclude: [{user: checkout_svc}, {user: backup}]
#     severity: critical

# Try them with: txmon check --config monitor.yml --send-test-alert
channels:
  - type: stdout

  # - type: slack
  #   url: ${SLACK_WEBHOOK_URL}

  # - type: pagerduty  # critical alerts only, unless min_severity says otherwise
  #   routing_key: ${PAGERDUTY_KEY}
  #   match:
  #     server: main

  # - type: alertmanager
  #   url: http://localhost:9093

  # - type: apprise
  #   name: e-mail
  #   url: ${SMTP_URL}  # mailtos://USER:PASSWORD@example.com?to=dba@example.com

  # - type: webhook
  #   url: https://hooks.example.com/txmon
  #   secret: ${WEBHOOK_SECRET}

web:
  listen: 127.0.0.1:9464  # /metrics, /healthz, /readyz and the status page
