"""The config keys that say how to reach a cluster."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

from monitor.records.config_types import FilePath, as_list

ApiVersion = Annotated[str, Meta(pattern=r"^\d+(\.\d+)+$")]
TOKEN_URL = re.compile(r"https://|http://(localhost|127\.0\.0\.1)(:\d+)?/")


class Tls(Struct, frozen=True, forbid_unknown_fields=True):
    ca_file: FilePath | None = None  # the system's authorities when left out
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    key_password: str | None = None


class Sasl(Struct, frozen=True, forbid_unknown_fields=True):
    username: str | None = None  # with `token_url`, the client's id and secret
    password: str | None = None
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"] = (
        "PLAIN"
    )
    token_url: str | None = None
    scope: str | None = None
    token_file: FilePath | None = None

    def __post_init__(self) -> None:
        given = {key for key in self.__struct_fields__ if getattr(self, key) is not None}
        given -= {"mechanism"}
        if self.mechanism == "AWS_MSK_IAM":
            if given:
                raise ValueError("AWS_MSK_IAM takes no other key: it uses the AWS credentials")
        elif self.mechanism != "OAUTHBEARER":
            if given != {"username", "password"}:
                raise ValueError(f"{self.mechanism} takes username and password, and no other key")
        elif given != {"token_file"} and given - {"scope"} != {"token_url", "username", "password"}:
            raise ValueError("OAUTHBEARER takes token_file, or token_url, username and password")
        if self.token_url is not None and not TOKEN_URL.match(self.token_url):
            raise ValueError("token_url is sent the secret, so it must start with https://")


class KafkaConnection(Struct, frozen=True, forbid_unknown_fields=True):
    """How to reach a cluster."""

    brokers: str | tuple[str, ...]
    tls: bool | Tls = False
    sasl: Sasl | None = None
    api_version: ApiVersion | None = None  # else negotiated

    def __post_init__(self) -> None:
        if not self.addresses:
            raise ValueError("brokers is empty; give at least one HOST:PORT")
        if self.sasl and self.sasl.mechanism == "AWS_MSK_IAM" and not self.tls:
            raise ValueError("AWS_MSK_IAM needs tls: true")

    @property
    def addresses(self) -> tuple[str, ...]:
        return as_list(self.brokers)

    @property
    def protocol(self) -> str:
        return ("SASL_" if self.sasl else "") + ("SSL" if self.tls else "PLAINTEXT")

    @property
    def tls_settings(self) -> Tls | None:
        return Tls() if self.tls is True else self.tls or None
