# Ships a database's log to Kafka, a line a message. See docs/shippers.md.
# Set LOG_FILES (a glob), KAFKA_BROKERS, KAFKA_TOPIC and SERVER_NAME in the environment.
service:
  flush: 0.5

pipeline:
  inputs:
    - name: tail
      tag: database
      path: ${LOG_FILES}
      path_key: file
      db: /var/lib/fluent-bit/database-log.db # remembers the position; create the directory
      read_from_head: true
      refresh_interval: 2 # the default finds a new log file up to a minute late
      buffer_max_size: 900k # the default gives up on a file at its first line over 32 kB
      skip_long_lines: true
      mem_buf_limit: 64M

  filters:
    - name: record_modifier
      match: database
      record: server ${SERVER_NAME}

  outputs:
    - name: kafka
      match: database
      brokers: ${KAFKA_BROKERS}
      topics: ${KAFKA_TOPIC}
      message_key: ${SERVER_NAME} # one partition for each server keeps its lines in order
      rdkafka.enable.idempotence: true # and so do retries
      rdkafka.message.timeout.ms: 0 # the default drops what waits for five minutes
      queue_full_retries: 0 # for ever
      retry_limit: no_limits
