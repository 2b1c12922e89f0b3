"""The `history` section of the config."""

from typing import Annotated

from msgspec import Meta, Struct

from monitor.kafka.settings import KafkaConnection

Days = Annotated[int, Meta(ge=1, le=36_500)]


class HistoryTopic(KafkaConnection, frozen=True, kw_only=True):
    topic: Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
    interval_seconds: Annotated[float, Meta(ge=1, le=3600)] = 300


class HistorySettings(Struct, frozen=True, forbid_unknown_fields=True):
    enabled: bool = True
    days: Days = 400  # audits ask for a year
    max_megabytes: Annotated[int, Meta(ge=1)] = 2000
    incident_days: Days = 400
    kafka: HistoryTopic | None = None
