# Ships a database's log to Kafka, a line a message. See docs/shippers.md.
# Set LOG_FILES (a glob), KAFKA_BROKERS, KAFKA_TOPIC and SERVER_NAME in the environment.
# From 0.57, also set VECTOR_DANGEROUSLY_ALLOW_ENV_VAR_INTERPOLATION=true, or write the values in.
data_dir: /var/lib/vector

sources:
  database_log:
    type: file
    include: ["${LOG_FILES}"]
    oldest_first: true # the default alternates between the files of a backlog
    max_line_bytes: 900000 # the default drops lines over 100 kB
    fingerprint:
      strategy: device_and_inode # every MySQL log begins with the same line

transforms:
  named:
    type: remap
    inputs: [database_log]
    source: .server = "${SERVER_NAME}"

sinks:
  kafka:
    type: kafka
    inputs: [named]
    bootstrap_servers: "${KAFKA_BROKERS}"
    topic: "${KAFKA_TOPIC}"
    key_field: server # one partition for each server keeps its lines in order
    encoding:
      codec: json
    compression: zstd
    message_timeout_ms: 0 # the default drops what waits for five minutes
    acknowledgements:
      enabled: true
    librdkafka_options:
      enable.idempotence: "true" # and so do retries
