"""Reaching a Kafka cluster, for the source, the channel and the state topic alike."""
