"""The config file. Each part of txmon declares its own section, and this joins them."""

from collections import Counter
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from monitor.channels.catalogue import ChannelSettings
from monitor.channels.stdout import StdoutSettings
from monitor.config.typed_yaml import read_yaml
from monitor.history.settings import HistorySettings
from monitor.policies.settings import DetectionSettings, Policy
from monitor.records.config_types import FilePath
from monitor.sources.settings import SourceSettings
from monitor.web.settings import WebSettings

SECRET_KEYS = ("channels", "web", "password", "key_password")


class LoggingSettings(Struct, frozen=True, forbid_unknown_fields=True):
    level: Literal["debug", "info", "warning", "error"] = "info"
    format: Literal["text", "json"] = "text"


class Config(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    sources: tuple[SourceSettings, ...] = ()
    detection: DetectionSettings = DetectionSettings()
    policies: tuple[Policy, ...] = ()
    history: HistorySettings = HistorySettings()
    channels: tuple[ChannelSettings, ...] = (StdoutSettings(),)
    web: WebSettings = WebSettings()
    state_directory: FilePath = "txmon-state"
    logging: LoggingSettings = LoggingSettings()

    def __post_init__(self) -> None:
        for section in ("channels", "policies"):
            for name, n in Counter(it.name for it in getattr(self, section)).items():
                if n > 1:
                    raise ValueError(f"{n} {section} are called '{name}'; give each its own name")


def load_config(path: Path | None, *, secrets: bool = True) -> Config:
    """None gives the defaults. Raises TxmonError with the file, the line and the remedy.

    With `secrets=False` the channels, the web server and passwords are left unread, so that a
    command which needs none of them works without the daemon's environment.
    """
    if path is None:
        return Config()
    config = read_yaml(path, Config, unread=() if secrets else SECRET_KEYS)
    # The default too lies beside the file, so every command finds the same state from anywhere.
    return replace(config, state_directory=str(path.absolute().parent / config.state_directory))
