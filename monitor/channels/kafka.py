"""The alert as JSON on a Kafka topic. Keyed by incident, so that its steps stay in order."""

from kafka import KafkaProducer
from kafka.errors import KafkaError, MessageSizeTooLargeError

from monitor.channels.channel import Channel, DeliveryError
from monitor.channels.encoding import encode_alert
from monitor.channels.settings import KafkaTopicSettings
from monitor.records.alert import Alert

TIMEOUT_MS = 10_000


class KafkaTopic(Channel):
    def __init__(self, settings: KafkaTopicSettings) -> None:
        self._topic = settings.topic
        self._format = settings.format
        self._options = settings.connection.client_options() | {
            "acks": "all",
            "enable_idempotence": False,  # the worker retries, and one alert is in flight
            "retries": 0,
            "bootstrap_timeout_ms": TIMEOUT_MS,
            "max_block_ms": TIMEOUT_MS,
            "request_timeout_ms": TIMEOUT_MS,
        }
        self._producer: KafkaProducer | None = None

    def send(self, alert: Alert) -> None:
        try:
            self._producer = self._producer or KafkaProducer(**self._options)
            self._producer.send(
                self._topic,
                key=alert.id.encode(),
                value=encode_alert(alert, self._format),
                headers=[("notification-id", alert.notification_id.encode())],
            ).get(2 * TIMEOUT_MS / 1000)
        except KafkaError as error:
            self.close()  # or the record could still arrive, after its own repeat
            raise DeliveryError(
                f"{type(error).__name__} from Kafka: check the brokers, the credentials and "
                f"that the topic {self._topic} exists",
                refused=isinstance(error, MessageSizeTooLargeError),
            ) from None

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close(timeout=0)
