# Ships Cloud SQL's log entries from Pub/Sub to Kafka, with otelcol-contrib. See docs/managed.md.
# Set SUBSCRIPTION (projects/P/subscriptions/S), KAFKA_BROKERS and KAFKA_TOPIC in the environment.
extensions:
  text_encoding: # leaves each entry whole, with the name of its instance

receivers:
  googlecloudpubsub:
    subscription: "${env:SUBSCRIPTION}"
    encoding: text_encoding

exporters:
  kafka:
    brokers: ["${env:KAFKA_BROKERS}"]
    logs:
      topic: "${env:KAFKA_TOPIC}"
      encoding: otlp_json
    producer:
      required_acks: -1
      compression: zstd
    retry_on_failure:
      max_elapsed_time: 0 # the default drops records after five minutes
    sending_queue:
      wait_for_result: true # Pub/Sub keeps an entry until Kafka has it
      num_consumers: 1
      block_on_overflow: true

service:
  extensions: [text_encoding]
  pipelines:
    logs:
      receivers: [googlecloudpubsub]
      exporters: [kafka]
