"""The two CloudWatch Logs calls that txmon makes."""

import re
import time
from collections.abc import Iterator, Mapping
from email.utils import parsedate_to_datetime
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from monitor.aws import connection as aws
from monitor.records.errors import TxmonError
from monitor.sources.settings import CloudWatchSource

MAX_LOG_GROUPS = 500


class LogGroup(NamedTuple):
    name: str
    arn: str
    retention_days: int | None


class LogEvent(NamedTuple):
    """Sorts in the order that AWS documents. Times are in milliseconds."""

    timestamp: int
    ingested: int
    id: int
    log_stream: str
    message: str

    @property
    def second(self) -> int:
        return self.timestamp // 1000


class LogsClient:
    """Raises TxmonError, once boto3 has made its own retries."""

    def __init__(self, settings: CloudWatchSource) -> None:
        self._settings = settings
        self._client: Any = None
        self._clock_offset = time.time() - time.monotonic()

    def now(self) -> int:
        """By the service's clock, which ingestion times are compared with."""
        return int(time.monotonic() + self._clock_offset)

    def log_groups(self) -> list[LogGroup]:
        """Those that match the settings. Raises TxmonError if there are none."""
        groups = set()
        for pattern in self._settings.patterns:
            prefix = re.split(r"[*?[]", pattern)[0]
            request = {"logGroupNamePrefix": prefix} if prefix else {}
            for page in self._pages("describe_log_groups", request):
                groups |= {
                    LogGroup(it["logGroupName"], it["arn"], it.get("retentionInDays"))
                    for it in page["logGroups"]
                    if fnmatchcase(it["logGroupName"], pattern)
                }
        patterns = ", ".join(self._settings.patterns)
        if not groups:
            raise TxmonError(
                f"No log group in {self._client.meta.region_name} matches {patterns}. Check the "
                "region and the account, and that the database exports its log to CloudWatch."
            )
        if len(groups) > MAX_LOG_GROUPS:
            raise TxmonError(
                f"{len(groups):,} log groups match {patterns}, and a source reads up to "
                f"{MAX_LOG_GROUPS}. Narrow log_groups."
            )
        return sorted(groups)

    def events(self, group: str, start: int, end: int) -> Iterator[list[LogEvent]]:
        """Pages, perhaps empty or out of order, from second `start` to just before `end`."""
        request = {"logGroupName": group, "startTime": start * 1000, "endTime": end * 1000 - 1}
        for page in self._pages("filter_log_events", request):
            yield [
                LogEvent(
                    it["timestamp"],
                    it["ingestionTime"],
                    int(it["eventId"]),
                    it["logStreamName"],
                    it["message"],
                )
                for it in page["events"]
            ]

    def _pages(self, operation: str, request: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        try:
            if self._client is None:
                self._client = aws.client("logs", self._settings.profile, self._settings.region)
            for page in self._client.get_paginator(operation).paginate(**request):
                date = parsedate_to_datetime(page["ResponseMetadata"]["HTTPHeaders"]["date"])
                self._clock_offset = date.timestamp() - time.monotonic()
                yield page
        except aws.ERRORS as error:
            self._client = None  # a session reads the credentials file only once
            raise TxmonError(aws.explain(error, request.get("logGroupName"))) from None
