"""The alert as JSON on a Kafka topic. Keyed by incident, so that its steps stay in order."""

import re
from functools import partial

from monitor.channels.channel import Channel, DeliveryError
from monitor.channels.encoding import encode_alert
from monitor.channels.settings import AlertFormat, LogRoute
from monitor.kafka.options import client_options
from monitor.kafka.settings import ApiVersion, KafkaConnection, Sasl, Tls
from monitor.records.alert import Alert

TIMEOUT_MS = 10_000


class KafkaTopicSettings(LogRoute, frozen=True, kw_only=True, tag="kafka"):
    brokers: str | tuple[str, ...]
    topic: str
    format: AlertFormat = "json"
    tls: bool | Tls = False
    sasl: Sasl | None = None
    api_version: ApiVersion | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.connection
        if not re.fullmatch(r"[\w.-]{1,249}", self.topic, re.ASCII):
            raise ValueError("topic may hold up to 249 letters, digits, '.', '-' and '_'")

    @property
    def connection(self) -> KafkaConnection:
        return KafkaConnection(self.brokers, self.tls, self.sasl, self.api_version)

    def open(self) -> "KafkaTopic":
        return KafkaTopic(self)


class KafkaTopic(Channel):
    def __init__(self, settings: KafkaTopicSettings) -> None:
        from kafka import KafkaProducer  # slow to import

        self._topic = settings.topic
        self._format = settings.format
        options = client_options(settings.connection) | {
            "acks": "all",
            "enable_idempotence": False,  # the worker retries, and one alert is in flight
            "retries": 0,
            "bootstrap_timeout_ms": TIMEOUT_MS,
            "max_block_ms": TIMEOUT_MS,
            "request_timeout_ms": TIMEOUT_MS,
        }
        self._connect = partial(KafkaProducer, **options)
        self._producer: KafkaProducer | None = None

    def send(self, alert: Alert) -> None:
        from kafka.errors import KafkaError, MessageSizeTooLargeError

        try:
            self._producer = self._producer or self._connect()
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
