# Ships a database's log to Kafka, a line a message. See docs/shippers.md.
# Set LOG_FILES (a glob), KAFKA_BROKERS, KAFKA_TOPIC and SERVER_NAME in the environment.
filebeat.inputs:
  - type: filestream
    id: database-log
    paths: ["${LOG_FILES}"]
    # From Filebeat 9, a new file is read only once it holds 1 kB.
    fields:
      server: ${SERVER_NAME}

queue.mem.flush.timeout: 1s

output.kafka:
  hosts: ${KAFKA_BROKERS}
  topic: ${KAFKA_TOPIC}
  key: ${SERVER_NAME} # one partition for each server keeps its lines in order
  version: "2.1.0" # the oldest protocol that Kafka 4 accepts
  required_acks: -1
