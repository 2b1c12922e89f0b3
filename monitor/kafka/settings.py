"""The config keys that say how to reach a cluster."""

import ssl
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from monitor.records.config_types import FilePath, as_list
from monitor.records.errors import TxmonError


class Tls(Struct, frozen=True, forbid_unknown_fields=True):
    ca_file: FilePath | None = None  # the system's authorities when left out
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    key_password: str | None = None

    def context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file, self.key_password or "")
        except OSError as error:
            files = ", ".join(filter(None, (self.ca_file, self.cert_file, self.key_file)))
            raise TxmonError(
                f"Cannot load the TLS files ({files}): {error.strerror}. "
                "They must be readable PEM files, and an encrypted key needs key_password."
            ) from None
        return context


class Sasl(Struct, frozen=True, forbid_unknown_fields=True):
    username: str
    password: str
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"


class KafkaConnection(Struct, frozen=True, forbid_unknown_fields=True):
    """How to reach a cluster."""

    brokers: str | tuple[str, ...]
    tls: bool | Tls = False
    sasl: Sasl | None = None
    api_version: Annotated[str, Meta(pattern=r"^\d+(\.\d+)+$")] | None = None  # else negotiated

    def __post_init__(self) -> None:
        if not self.addresses:
            raise ValueError("brokers is empty; give at least one HOST:PORT")

    @property
    def addresses(self) -> tuple[str, ...]:
        return as_list(self.brokers)

    @property
    def protocol(self) -> str:
        return ("SASL_" if self.sasl else "") + ("SSL" if self.tls else "PLAINTEXT")

    def client_options(self) -> dict[str, Any]:
        """Keyword arguments for any kafka-python client."""
        options: dict[str, Any] = {"bootstrap_servers": list(self.addresses), "client_id": "txmon"}
        if self.tls:
            options["ssl_context"] = (Tls() if self.tls is True else self.tls).context()
        if self.sasl:
            options["sasl_mechanism"] = self.sasl.mechanism
            options["sasl_plain_username"] = self.sasl.username
            options["sasl_plain_password"] = self.sasl.password
        if self.api_version:
            options["api_version"] = tuple(map(int, self.api_version.split(".")))
        return options | {"security_protocol": self.protocol}
