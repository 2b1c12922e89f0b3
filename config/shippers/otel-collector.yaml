# Ships a database's log to Kafka as OTLP JSON, with otelcol-contrib. See docs/shippers.md.
# Set LOG_FILES (a glob), KAFKA_BROKERS, KAFKA_TOPIC and SERVER_NAME in the environment.
# With --feature-gates=stanza.synchronousLogEmitter, a crash loses no line that was just read.
extensions:
  file_storage:
    directory: ${env:SPOOL_DIRECTORY:-/var/lib/otelcol-contrib}

receivers:
  file_log:
    include: ["${env:LOG_FILES}"]
    start_at: beginning
    storage: file_storage # or a restart would send every file again
    resource:
      server: "${env:SERVER_NAME}"
    preserve_leading_whitespaces: true # a tab marks a continued statement
    preserve_trailing_whitespaces: true
    max_log_size: 400KiB # longer lines are cut, so that they fit a message once escaped
    max_log_size_behavior: truncate

exporters:
  kafka:
    brokers: ["${env:KAFKA_BROKERS}"]
    logs:
      topic: "${env:KAFKA_TOPIC}"
      encoding: otlp_json
    partition_logs_by_resource_attributes: true # one partition for each server keeps the order
    producer:
      required_acks: -1
      compression: zstd
    retry_on_failure:
      max_elapsed_time: 0 # the default drops records after five minutes
    sending_queue:
      wait_for_result: true # the log is the buffer: a queue on disk is reordered by a restart
      num_consumers: 1 # several would change the order
      block_on_overflow: true
      batch:
        sizer: bytes
        min_size: 0
        max_size: 450000 # as protobuf; Kafka refuses a message over 1 MB

service:
  extensions: [file_storage]
  pipelines:
    logs:
      receivers: [file_log]
      exporters: [kafka]
