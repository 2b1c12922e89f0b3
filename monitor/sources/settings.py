"""The `sources` section of the config."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from monitor.formats.settings import DEFAULT_SERVER, FormatSettings
from monitor.kafka.settings import ApiVersion, KafkaConnection, Sasl, Tls
from monitor.records.config_types import FilePath, Name, as_list
from monitor.records.errors import TxmonError

Start = Literal["beginning", "end"]


class _SourceSettings(
    FormatSettings, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="type"
):
    @property
    def default_server(self) -> str:
        """The same for `scan --state` and `run`, which is how old logs teach the daemon."""
        return self.server or DEFAULT_SERVER


class FileSource(_SourceSettings, frozen=True, kw_only=True, tag="file"):
    path: FilePath  # a file, or a glob pattern for a log whose name changes
    start: Start = "beginning"  # the first time only


class StdinSource(_SourceSettings, frozen=True, kw_only=True, tag="stdin"):
    pass


class KafkaSource(_SourceSettings, frozen=True, kw_only=True, tag="kafka"):
    brokers: str | tuple[str, ...]
    topics: str | tuple[str, ...] = ()
    topic_pattern: Name | None = None  # a regular expression for the whole name
    group: Name = "txmon"
    start: Start = "beginning"  # where the group has no offset yet
    state_topic: Name | None = None  # lets several workers share the group
    client: Literal["kafka-python", "confluent-kafka"] = "kafka-python"
    session_timeout: Annotated[float, Meta(ge=6, le=300)] = 15  # seconds
    tls: bool | Tls = False
    sasl: Sasl | None = None
    api_version: ApiVersion | None = None

    def __post_init__(self) -> None:
        if bool(self.topic_names) == bool(self.topic_pattern):
            raise ValueError("give either topics or topic_pattern")
        sasl = self.connection.sasl  # a connection checks its own keys
        if sasl and sasl.mechanism == "AWS_MSK_IAM" and self.client != "kafka-python":
            raise ValueError("AWS_MSK_IAM needs client: kafka-python")
        try:
            re.compile(self.subscription_pattern or "")
        except re.error as error:
            raise ValueError(f"topic_pattern is not a regular expression: {error}") from None

    @property
    def topic_names(self) -> tuple[str, ...]:
        return as_list(self.topics)

    @property
    def subscription_pattern(self) -> str | None:
        """`topic_pattern` for whole names, less the state topic."""
        own = re.escape(self.state_topic or "")
        return self.topic_pattern and f"(?!{own}$)(?:{self.topic_pattern})$"

    @property
    def connection(self) -> KafkaConnection:
        return KafkaConnection(self.brokers, self.tls, self.sasl, self.api_version)


class CloudWatchSource(_SourceSettings, frozen=True, kw_only=True, tag="cloudwatch"):
    log_groups: str | tuple[str, ...]  # names or glob patterns
    region: Name | None = None
    profile: Name | None = None
    history_days: Annotated[float, Meta(ge=0, le=3653)] = 7  # of a group that is new to txmon

    def __post_init__(self) -> None:
        if not self.patterns:
            raise ValueError("log_groups is empty; give one, such as /aws/rds/*/postgresql")
        if self.server_from:
            raise ValueError("the log group names the server; leave server_from out")

    @property
    def patterns(self) -> tuple[str, ...]:
        return as_list(self.log_groups)


SourceSettings = FileSource | KafkaSource | CloudWatchSource | StdinSource


def covers_file(pattern: str, file: str) -> bool:
    """Whether a file source's path matches the file, with or without a suffix from rotation."""
    return fnmatch(str(Path(file).absolute()), f"{pattern}*")


def check_together(sources: Sequence[SourceSettings]) -> None:
    """Refuse sources that are each valid but cannot be run as a whole."""
    if not sources:
        raise TxmonError(
            "There is nothing to read. Name a log, as in `txmon run postgresql.json`, "
            "or give a --config that has sources."
        )
    if len(sources) > 1 and any(isinstance(it, KafkaSource) and it.state_topic for it in sources):
        raise TxmonError("A source with state_topic must be the only one. It may list many topics.")
    inputs = Counter(name for source in sources for name in _inputs(source))
    for name, count in inputs.items():
        if count > 1:
            raise TxmonError(
                f"{count} sources read {name}. Remove one, or give each its own server."
            )


def _inputs(source: SourceSettings) -> list[str]:
    if isinstance(source, FileSource):
        return [f"{source.path} as server {source.default_server}"]
    if isinstance(source, KafkaSource):
        topics = source.topic_names or (source.topic_pattern,)
        return [f"topic {topic} as server {source.default_server}" for topic in set(topics)]
    if isinstance(source, CloudWatchSource):  # patterns can overlap, and one source takes many
        region, profile = source.region or "default", source.profile or "default"
        return [f"CloudWatch region {region}, profile {profile}, as server {source.default_server}"]
    return ["standard input"]
