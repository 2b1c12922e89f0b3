"""Reaching AWS, for the CloudWatch source and for Kafka on MSK."""
