"""The config keys that channels share. No message may quote a value: most are secret."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from monitor.policies.matchers import FIELDS, check_matchers
from monitor.records.alert import Severity
from monitor.records.config_types import FilePath

ROUTING_FIELDS = (*FIELDS, "policy")
NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)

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


def _is_web_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        well_formed = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False
    return well_formed and text.isprintable() and " " not in text
