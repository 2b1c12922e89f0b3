"""Who connected, from where, with what and when."""

from collections.abc import Iterator

from monitor.features.aspects.hours import judge_time
from monitor.features.aspects.look import Look
from monitor.features.aspects.networks import judge_client, learn_client
from monitor.features.finding import Finding
from monitor.features.habits.account import Account
from monitor.features.habits.calendar import DAY, HOUR, WEEK, hour_of
from monitor.features.names import LONGEST_NAME, application_name, networks_of
from monitor.records.alert import Evidence
from monitor.records.event import Event
from monitor.text.words import span

NEW_ACCOUNT = 1.7
NEW_APPLICATION = 2.5
NEW_CONSOLE = 3.3
NEW_DATABASE = 2.4
# An application's credentials in one of these are in a person's hands.
_CONSOLES = ("psql", "pg_dump", "pgadmin", "pgcli", "mysqldump", "dbeaver", "datagrip", "tableplus")


def judge_origin(look: Look) -> list[Finding]:
    findings = [] if _is_familiar(look) else list(_place(look))
    for finding in findings:
        finding.lessons += (("origin", _origin_of(look.event)),)
        finding.retention = "passing" if _is_being_introduced(look) else "usual"
    # In a log of slow statements, who is missing and when says only that they were quick.
    if not look.memory.partial:
        findings += _arrival(look)
        if not look.hindsight:
            findings += judge_time(look.account, look.memory.calendar.now)
    return findings


def learn_origin(look: Look) -> None:
    memory, account, event = look.memory, look.account, look.event
    account.hours[hour_of(memory.calendar.now)] |= 1
    if _is_familiar(look):
        return
    account.learn("origin", _origin_of(event), memory.calendar.age)
    for address in filter(None, (event.client, event.pooler)):
        learn_client(look, address)
    if event.application:
        memory.learn(account, "application", application_name(event.application))
    if event.database:
        memory.learn(account, "database", event.database[:LONGEST_NAME])


def _origin_of(event: Event) -> str:
    return f"{event.client} {event.pooler} {event.database} {event.application}"[:LONGEST_NAME]


def _is_familiar(look: Look) -> bool:
    """A well-known origin is gone over once a day, which keeps its parts from being forgotten."""
    seen = look.account.seen("origin", _origin_of(look.event))
    return seen is not None and seen.occasions >= 3 and look.memory.calendar.age - seen.last < DAY


def _is_being_introduced(look: Look) -> bool:
    """In the first week, people and jobs show one at a time the in-house places they work from."""
    memory, account = look.memory, look.account
    in_house = memory.everyone.knows("wider network", networks_of(look.event.client or "")[1])
    is_guest = memory.is_learning and in_house and not account.is_application
    return is_guest or memory.is_settling_in(account)


def _place(look: Look) -> Iterator[Finding]:
    event = look.event
    for address in filter(None, (event.client, event.pooler)):
        yield from judge_client(look, address)
    program = application_name(event.application or "")
    if program and (surprise := look.surprise("application", program)):
        by_hand = look.account.is_application and program.lower().startswith(_CONSOLES)
        strength = surprise * (NEW_CONSOLE if by_hand else NEW_APPLICATION)
        usual = look.usual("application")
        words = "used a new program", f"with {program} (usually {usual})"
        yield look.novelty("application", ("application", program), strength, *words, usual)
    database = (event.database or "")[:LONGEST_NAME]
    if database and (surprise := look.surprise("database", database)):
        usual = look.usual("database")
        words = "used a new database", f"in database {database} (usually {usual})"
        yield look.novelty("table", ("database", database), NEW_DATABASE * surprise, *words, usual)


def _arrival(look: Look) -> list[Finding]:
    account, age = look.account, look.memory.calendar.age
    away = age - account.last_active
    was_brief = look.hindsight and account.last_active - account.born < DAY / 8
    if (account.born == age or was_brief) and look.memory.warm:
        words = "is new", f"{account.name} had not been seen in {span(max(age, 1))} of log"
        evidence = Evidence("account", account.name, "not seen before")
    elif away > 5 * DAY and _is_unusual_absence(account, away) and not look.hindsight:
        words = "woke up", f"{account.name} had been idle for {span(away)}"
        evidence = Evidence("idle", away / DAY, account.longest_absence / DAY, "days")
    else:
        return []
    finding = Finding(
        "account", account.name, "is active", NEW_ACCOUNT, *words, evidence, retention="passing"
    )
    return [finding]


def _is_unusual_absence(account: Account, away: float) -> bool:
    is_weekly = abs(away - WEEK) < 3 * HOUR
    return away > 3 * account.longest_absence and not is_weekly
