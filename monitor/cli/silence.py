"""`txmon silence`: keep quiet about matching activity for a time."""

import re
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from monitor.cli.options import config_option, state_directory, state_option
from monitor.policies.matchers import FIELDS, check_matchers
from monitor.policies.overrides import Silence
from monitor.policies.schedule import parse_window
from monitor.records.errors import TxmonError
from monitor.store import Store
from monitor.text.words import harmless, moment

DEFAULT_LENGTH = "2h"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


@click.command("silence")
@click.argument("matchers", nargs=-1, metavar="[FIELD=PATTERN]...")
@click.option("--for", "length", metavar="LENGTH", help="Such as 90m, 2h or 7d.  [default: 2h]")
@click.option("--from", "starts", metavar="TIME", help="Such as 2026-03-01T22:00.  [default: now]")
@click.option("--until", metavar="TIME", help="When it ends, instead of --for.")
@click.option("--every", metavar="DAYS", help="Recur: day, weekday, weekend, sun, mon-wed,fri.")
@click.option("--between", metavar="HH:MM-HH:MM", help="Recur in these hours.")
@click.option("--timezone", default="UTC", show_default=True, help="Of the times given.")
@click.option("--comment", default="", help="Why, for whoever reads the list later.")
@click.option("--list", "listing", is_flag=True, help="List the silences that have not ended.")
@click.option("--undo", metavar="ID", help="Withdraw a silence.")
@config_option
@state_option
def command(
    matchers: tuple[str, ...],
    listing: bool,
    undo: str | None,
    config_path: Path | None,
    state: Path | None,
    **terms: str,
) -> None:
    """Keep quiet about matching activity, and learn nothing from it.

    The fields are server, database, user, client, application and table. A pattern may hold * and
    ?, or for a client be a CIDR block. A recurring silence lasts until it is withdrawn, unless it
    is given an end.

    \b
      txmon silence user=migrator --for 90m
      txmon silence server=orders --every sun --between 02:00-04:00
    """
    if sum(map(bool, (matchers, listing, undo))) != 1:
        raise click.UsageError(
            "Give matchers such as user=etl (server='*' is all), --list or --undo."
        )
    silence = _silence(matchers, **terms) if matchers else None
    with Store(state_directory(config_path, state)) as store:
        silences = [order for order in store.orders() if isinstance(order, Silence)]
        if silence:
            store.add_order(silence)
            click.echo(f"{_describe(silence)}\nTo end it: txmon silence --undo {silence.id}")
        elif undo:
            if undo not in [it.id for it in silences]:
                raise TxmonError(f"There is no silence {undo!r}. See: txmon silence --list")
            store.withdraw_order(undo)
            click.echo(f"Withdrew {undo}.")
        else:
            current = [it for it in silences if it.ends is None or it.ends > datetime.now(UTC)]
            click.echo("\n".join(map(_describe, current)) or "No silences.", err=not current)


def _silence(
    matchers: tuple[str, ...],
    *,
    length: str | None,
    starts: str | None,
    until: str | None,
    every: str | None,
    between: str | None,
    timezone: str,
    comment: str,
) -> Silence:
    try:
        zone = ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise TxmonError(f"{timezone!r} is no time zone. Name one such as Europe/Paris.") from None
    if length and until:
        raise TxmonError("Give --for or --until, not both.")
    now = datetime.now(UTC)
    start = _moment(starts, zone) if starts else now
    window = parse_window(every, between, timezone) if every or between else None
    end = _moment(until, zone) if until else None
    if length or not (until or window):
        end = start + _length(length or DEFAULT_LENGTH)
    if end and end <= start:
        raise TxmonError(f"It would end at {moment(end)}, before it starts at {moment(start)}.")
    fields = dict(map(_matcher, matchers))
    if len(fields) < len(matchers):
        raise TxmonError("A field is given twice, and both would have to hold. Add two silences.")
    try:
        check_matchers(fields)
    except ValueError as error:
        raise TxmonError(f"The {error}.") from None
    return Silence(
        id=secrets.token_hex(4),
        matchers=fields,
        created=now,
        starts=start,
        ends=end,
        window=window,
        comment=comment,
    )


def _matcher(text: str) -> tuple[str, str]:
    field, _, pattern = map(str.strip, text.partition("="))
    if field.lower() not in FIELDS or not pattern:
        raise TxmonError(f"{text!r} is not FIELD=PATTERN. The fields are {', '.join(FIELDS)}.")
    return field.lower(), pattern


def _length(text: str) -> timedelta:
    if not re.fullmatch(r"(?:\d{1,5}[smhdw]){1,3}", text.lower()):
        raise TxmonError(f"{text!r} is no length of time. Give one such as 90m, 2h, 1h30m or 7d.")
    parts = re.findall(r"(\d+)(\D)", text.lower())
    return timedelta(seconds=sum(int(count) * _SECONDS[unit] for count, unit in parts))


def _moment(text: str, zone: ZoneInfo) -> datetime:
    try:
        given = datetime.fromisoformat(text)
    except ValueError:
        raise TxmonError(f"{text!r} is no date and time. Write it as 2026-03-01T22:00.") from None
    return given.replace(tzinfo=given.tzinfo or zone).astimezone(UTC)


def _describe(it: Silence) -> str:
    parts = [it.id, " ".join(f"{field}={pattern}" for field, pattern in it.matchers.items())]
    if it.window:
        parts.append(str(it.window))
    parts.append(f"from {moment(it.starts)}" + (f" until {moment(it.ends)}" if it.ends else ""))
    return harmless("  ".join([*parts, it.comment]).rstrip())
