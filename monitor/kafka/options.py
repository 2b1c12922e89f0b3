"""A connection's settings as kafka-python takes them."""

import ssl
from typing import Any

from monitor.kafka.settings import KafkaConnection, Tls
from monitor.records.errors import TxmonError


def client_options(connection: KafkaConnection) -> dict[str, Any]:
    """Keyword arguments for any kafka-python client."""
    options: dict[str, Any] = {
        "bootstrap_servers": list(connection.addresses),
        "client_id": "txmon",
        "security_protocol": connection.protocol,
    }
    if tls := connection.tls_settings:
        options["ssl_context"] = _ssl_context(tls)
    if sasl := connection.sasl:
        options["sasl_mechanism"] = sasl.mechanism
        if sasl.mechanism == "OAUTHBEARER":
            from monitor.kafka.oauth import TokenProvider  # httpx is slow to import

            options["sasl_oauth_token_provider"] = TokenProvider(sasl)
        else:
            options["sasl_plain_username"] = sasl.username
            options["sasl_plain_password"] = sasl.password
    if connection.api_version:
        options["api_version"] = tuple(map(int, connection.api_version.split(".")))
    return options


def _ssl_context(tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
        if tls.cert_file:
            context.load_cert_chain(tls.cert_file, tls.key_file, tls.key_password or "")
    except OSError as error:
        files = ", ".join(filter(None, (tls.ca_file, tls.cert_file, tls.key_file)))
        raise TxmonError(
            f"Cannot load the TLS files ({files}): {error.strerror}. "
            "They must be readable PEM files, and an encrypted key needs key_password."
        ) from None
    return context
