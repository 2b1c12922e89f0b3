"""Connecting to Kafka, and saying in plain words why that failed."""

import logging
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition, errors
from kafka.net import KafkaNetClient

from monitor.kafka.options import client_options
from monitor.kafka.settings import KafkaConnection
from monitor.records.batch import Batch
from monitor.records.errors import TxmonError

CONNECT_SECONDS = 5
LOGIN_REMEDIES = {
    "OAUTHBEARER": "Check that the token has not expired, and its scope and audience.",
    "AWS_MSK_IAM": "Renew the AWS credentials, and allow kafka-cluster:Connect in their policy.",
}

Client = TypeVar("Client")


class _BootstrapErrors(logging.Handler):
    """kafka-python logs a wrong password or certificate, but raises only a timeout."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.causes: list[Exception] = []

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Bootstrap connection") and isinstance(record.args, tuple):
            self.causes += (it for it in record.args if isinstance(it, Exception))


def connect(client: Callable[..., Client], connection: KafkaConnection, **options: Any) -> Client:
    """A kafka-python consumer, producer or admin client that has reached a broker."""
    options = client_options(connection) | options
    _check_credentials(options)
    listener, logger = _BootstrapErrors(), logging.getLogger("kafka")
    networks = []

    def open_network(**config: Any) -> Any:
        networks.append(KafkaNetClient(**config))
        return networks[-1]

    logger.addHandler(listener)
    try:
        connected = client(
            kafka_client=open_network,
            bootstrap_timeout_ms=CONNECT_SECONDS * 1000,
            reconnect_backoff_max_ms=2000,
            **options,
        )
        if connection.api_version and isinstance(connected, KafkaConsumer):
            connected.bootstrap(CONNECT_SECONDS * 1000)  # it had no need to ask for the version
        return connected
    except errors.KafkaError as error:
        for network in networks:  # a constructor that fails leaves its thread and sockets behind
            network.close()
        cause = min([*listener.causes, error], key=_is_no_answer)
        raise TxmonError(explain(connection, cause)) from None
    finally:
        logger.removeHandler(listener)


def _check_credentials(options: Mapping[str, Any]) -> None:
    """kafka-python fetches them in its network thread, where a failure looks like a timeout."""
    if tokens := options.get("sasl_oauth_token_provider"):
        tokens.token()
    elif options.get("sasl_mechanism") == "AWS_MSK_IAM":
        from monitor.aws.connection import check_credentials  # needs an extra

        check_credentials()


def name_of(partition: TopicPartition) -> str:
    return f"{partition.topic}/{partition.partition}"


def commits_of(offsets: Mapping[TopicPartition, int]) -> dict[TopicPartition, OffsetAndMetadata]:
    return {partition: OffsetAndMetadata(offset, "", -1) for partition, offset in offsets.items()}


def batch_of(partition: TopicPartition, records: Sequence[Any]) -> Batch:
    offsets = [record.offset for record in records]
    return Batch(
        name_of(partition),
        [record.value or b"" for record in records],
        offsets,
        [record.key for record in records],
        [record.headers for record in records],
        written_at=lambda offset: records[bisect_left(offsets, offset)].timestamp / 1000,
    )


def explain(connection: KafkaConnection, error: BaseException) -> str:
    if isinstance(error, TxmonError):
        return str(error)
    where = f"Kafka at {', '.join(connection.addresses)}"
    name, text = type(error).__name__, str(error)
    mechanism = connection.sasl.mechanism if connection.sasl else ""
    remedy = LOGIN_REMEDIES.get(mechanism, "Check sasl: username, password and mechanism.")
    if "Sasl" in name or "Authentication" in name:
        return f"{where} refused the login. {remedy}"
    if connection.sasl and "socket disconnected" in text:  # the hang-up can overtake the reason
        return f"{where} hung up, and has probably refused the login. {remedy} Check tls too."
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return (
            f"The certificate of {where} is not trusted, or is for another host. "
            "Set tls.ca_file, and use the host name that the certificate carries."
        )
    if isinstance(error, errors.FencedInstanceIdError):
        return "Another worker runs on a copy of this state directory. Give each an empty one."
    if "Authorization" in name:
        return f"{where} denied access ({text}). Grant it in the cluster's ACLs."
    if _is_no_answer(error):
        return (
            f"Cannot reach {where} ({text}). Check the address, that the broker is up, that its "
            "advertised listeners can be reached from here, and whether it needs tls or sasl."
        )
    return f"{where} failed: {text if name in text else f'{name}: {text}'}"


def _is_no_answer(error: BaseException) -> bool:
    """Whether it says no more than that no answer came."""
    no_answer = errors.KafkaTimeoutError | errors.RequestTimedOutError | errors.KafkaConnectionError
    return isinstance(error, no_answer | OSError) and "CERTIFICATE" not in str(error)
