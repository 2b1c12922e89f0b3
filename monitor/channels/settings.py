"""The `channels` section of the config. No message here may quote a value: most are secret."""

import base64
import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from monitor.kafka.settings import KafkaConnection, Sasl, Tls
from monitor.policies.matchers import FIELDS, check_matchers
from monitor.records.alert import Severity
from monitor.records.config_types import FilePath

ROUTING_FIELDS = (*FIELDS, "policy")
NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)
LABEL = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")

AlertFormat = Literal["json", "ocsf"]


class Route(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="type"):
    """What every channel has."""

    name: str = ""  # its type, unless given
    min_severity: Severity = "warning"
    match: dict[str, str] = {}
    exclude: tuple[dict[str, str], ...] = ()
    send_resolved: bool = True
    summarise_backlog: bool = True

    def __post_init__(self) -> None:
        force_setattr(self, "name", self.name or self.__struct_config__.tag)
        if not NAME.fullmatch(self.name):
            raise ValueError("name may hold up to 64 letters, digits, '.', '-' and '_'")
        if not all(self.exclude):
            raise ValueError("an empty entry in exclude would exclude everything; remove it")
        for matchers in (self.match, *self.exclude):
            if set(matchers) - set(ROUTING_FIELDS):
                raise ValueError(f"the keys of match and exclude are: {', '.join(ROUTING_FIELDS)}")
            check_matchers(matchers)


class LogRoute(Route, frozen=True, kw_only=True):
    """A channel that pages nobody, and so by default gets every notification as it is."""

    min_severity: Severity = "info"
    summarise_backlog: bool = False


class HttpSettings(Route, frozen=True, kw_only=True):
    url: str | tuple[str, ...]
    headers: dict[str, str] = {}
    ca_file: FilePath | None = None  # the system's authorities when left out
    timeout_seconds: Annotated[float, Meta(gt=0, le=120)] = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        urls = (self.url,) if isinstance(self.url, str) else self.url
        if not urls or not all(map(_is_web_address, urls)):
            raise ValueError("url must look like https://HOST/PATH, without spaces")
        for name, value in self.headers.items():
            if not (NAME.fullmatch(name) and value.isascii() and value.isprintable()):
                raise ValueError("each of the headers must be one line of ASCII, as 'Name: value'")


class WebhookSettings(HttpSettings, frozen=True, kw_only=True, tag="webhook"):
    url: str
    secret: Annotated[str, Meta(min_length=1)] | None = None
    format: AlertFormat = "json"

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            _ = self.signing_key
        except ValueError:
            raise ValueError("a secret that starts with whsec_ must go on in base64") from None

    @property
    def signing_key(self) -> bytes | None:
        if self.secret and self.secret.startswith("whsec_"):
            return base64.b64decode(self.secret.removeprefix("whsec_"), validate=True)
        return self.secret.encode() if self.secret else None


class SlackSettings(HttpSettings, frozen=True, kw_only=True, tag="slack"):
    url: str


class TeamsSettings(HttpSettings, frozen=True, kw_only=True, tag="teams"):
    url: str


class PagerDutySettings(HttpSettings, frozen=True, kw_only=True, tag="pagerduty"):
    routing_key: str
    url: str = "https://events.pagerduty.com/v2"
    min_severity: Severity = "critical"

    def __post_init__(self) -> None:
        super().__post_init__()
        force_setattr(self, "url", self.url.rstrip("/").removesuffix("/enqueue"))
        if len(self.routing_key) != 32:
            raise ValueError("routing_key must be an Events API v2 key, which has 32 characters")


class AlertmanagerSettings(HttpSettings, frozen=True, kw_only=True, tag="alertmanager"):
    url: tuple[str, ...]  # every member of the cluster
    labels: dict[str, str] = {}
    min_firing_seconds: Annotated[float, Meta(ge=0)] = 360

    def __post_init__(self) -> None:
        super().__post_init__()
        bases = (url.rstrip("/").removesuffix("/api/v2/alerts") for url in self.url)
        force_setattr(self, "url", tuple(bases))
        if not all(map(LABEL.fullmatch, self.labels)):
            raise ValueError("the names of labels may hold only letters, digits and '_'")


class AppriseSettings(Route, frozen=True, kw_only=True, tag="apprise"):
    url: str


class KafkaTopicSettings(LogRoute, frozen=True, kw_only=True, tag="kafka"):
    brokers: str | tuple[str, ...]
    topic: str
    format: AlertFormat = "json"
    tls: bool | Tls = False
    sasl: Sasl | None = None
    api_version: Annotated[str, Meta(pattern=r"^\d+(\.\d+)+$")] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.connection
        if not re.fullmatch(r"[\w.-]{1,249}", self.topic, re.ASCII):
            raise ValueError("topic may hold up to 249 letters, digits, '.', '-' and '_'")

    @property
    def connection(self) -> KafkaConnection:
        return KafkaConnection(self.brokers, self.tls, self.sasl, self.api_version)


class FileSettings(LogRoute, frozen=True, kw_only=True, tag="file"):
    path: FilePath
    format: AlertFormat = "json"


class StdoutSettings(LogRoute, frozen=True, kw_only=True, tag="stdout"):
    format: Literal["text", "json"] = "text"


ChannelSettings = (
    WebhookSettings
    | SlackSettings
    | TeamsSettings
    | PagerDutySettings
    | AlertmanagerSettings
    | AppriseSettings
    | KafkaTopicSettings
    | FileSettings
    | StdoutSettings
)


def _is_web_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        well_formed = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False
    return well_formed and text.isprintable() and " " not in text
