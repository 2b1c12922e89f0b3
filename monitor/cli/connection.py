"""Where a command finds the daemon's data: in its state directory, or through its API."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import click
from click.core import ParameterSource

from monitor.cli.options import config_option, option_group, state_directory, state_option
from monitor.history.rows import HistoryRow
from monitor.records.errors import TxmonError
from monitor.store import Store
from monitor.text.times import parse_period, parse_zone
from monitor.web.api.endpoint import Endpoint, In, Out
from monitor.web.api.operations import find_rows
from monitor.web.api.records import SearchQuery

_url_option = click.option(
    "--url",
    metavar="URL",
    envvar="TXMON_URL",
    help="A daemon's page, instead of its state. Needs TXMON_TOKEN.  [env: TXMON_URL]",
)
connection_options = option_group(config_option, state_option, _url_option)  # for `connect`


class Api(Protocol):
    max_limit: int

    def call(self, endpoint: Endpoint[In, Out], request: In) -> Out: ...

    def all_rows(self, query: SearchQuery) -> Iterator[HistoryRow]:
        """Whatever the query's limit, and without holding them all in memory."""


class LocalApi:
    max_limit = 10**9

    def __init__(self, store: Store) -> None:
        self._store = store

    def call(self, endpoint: Endpoint[In, Out], request: In) -> Out:
        return endpoint(self._store, request)

    def all_rows(self, query: SearchQuery) -> Iterator[HistoryRow]:
        return find_rows(self._store, query)


def iso_period(since: str | None, until: str | None, timezone: str) -> tuple[str, str]:
    """As the API takes it. "yesterday" and "7d" are settled here, once, in the user's zone."""
    start, end = parse_period(since, until, parse_zone(timezone))
    return (start.isoformat() if start else "", end.isoformat() if end else "")


@contextmanager
def connect(config_path: Path | None, state: Path | None, url: str | None) -> Iterator[Api]:
    """What is typed outranks the environment, so that a silence cannot go to the wrong daemon."""
    source = click.get_current_context().get_parameter_source
    typed_local = state or source("config_path") is ParameterSource.COMMANDLINE
    if typed_local and source("url") is ParameterSource.COMMANDLINE:
        raise click.UsageError("Give --url, or --config or --state, but not both kinds.")
    if url and not typed_local:
        from monitor.web.api.client import RemoteApi  # httpx is slow to import

        if not (token := os.environ.get("TXMON_TOKEN")):
            raise TxmonError("Set TXMON_TOKEN to the daemon's web.token or generated token.")
        yield RemoteApi(url, token)
    else:
        with Store(state_directory(config_path, state)) as store:
            yield LocalApi(store)
