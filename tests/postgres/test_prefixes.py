"""log_line_prefix, inferred and given."""

import random
import re

import pytest

from monitor.records.errors import TxmonError
from tests.formats.reading import read

VALUES = {
    "m": "2024-03-01 12:00:05.250 UTC",
    "t": "2024-03-01 12:00:05 UTC",
    "n": "1709294405.250",
    "s": "2024-02-28 09:00:00 UTC",
    "p": "4711",
    "c": "65e1c345.1267",
    "l": "12",
    "u": "shop_app2",
    "d": "shop",
    "a": "pgAdmin 4 - DB:shop",
    "h": "10.1.2.3",
    "r": "10.1.2.3(51234)",
    "e": "00000",
    "x": "0",
    "v": "3/1042",
    "i": "SELECT",
    "Q": "-7951334099980996853",
    "q": "",
    "L": "10.0.0.2",
    "b": "client backend",
}
COMMON = [
    "%m [%p] ",
    "%m [%p] %q%u@%d ",
    "%t [%p-%l] %q%u@%d ",
    "%t:%r:%u@%d:[%p]:",
    "%m:%r:%u@%d:[%p]:%l:%e:%s:%v:%x:%c:%q%a:",
    "%t [%p]: [%l-1] user=%u,db=%d,app=%a,client=%h ",
    "%t [%p]: db=%d,user=%u,app=%a,client=%r ",
    "%m [%p] %q[user=%u,db=%d,app=%a] ",
    "%m [%p] %q[user=%u,db=%d,app=%a,host=%h] ",
    "%m [%p] %e: db=%d,user=%u,app=%a,client=%h ",
    "%m [%p] %u@%d %h %a ",
    "%m [%p] %r %u@%d %i ",
    "%m [%p] %q%u@%d/%a ",
    "%m [%p] [%u@%d] ",
    "%m [%p] [queryid=%Q] %u@%d ",
    "%t [%a] [%e] [%p]: [%l-1] user=%u,db=%d,client=%h ",
    "time=%m pid=%p user=%u db=%d client=%h app=%a ",
    "%t-%c-",
    "< %m > ",
    "%n [%p] %u@%d ",
    "%p %m %u@%d ",
    "%m [%p] %L %r %u@%d ",
    "%m [%p] %r %L %u@%d ",
    "%m [%p] %L user=%u,db=%d,client=%h ",
    "%m [%p] %b %u@%d %a ",
    "%m [%p] local=%L,client=%h,user=%u,db=%d ",
    "%m [%p]: [%l-1] [%x] usr=%u,db=%d,appli=%a ",
    "timestamp: %m pid: %p user: %u host: %h db: %d app: [%a] ",
    "%m [%p] (user=%u, db=%d) ",
    "%m [%p] [user: %u] [db: %d] [client: %h] ",
    "%m [%p] user:%u db:%d client:%r ",
    "%m [%p] user='%u' db='%d' app='%a' host='%h' ",
    "%m [%p] user=%u;db=%d;app=%a;client=%h; ",
    'sql_error_code = %e time_ms = "%m" pid="%p" proc_start_time="%s" session_id="%c" vtid="%v" '
    'database="%d" connection_source="%r" user="%u" application_name="%a" ',
]
AMBIGUOUS = [
    *("%m %u %d %p %h %a ", "%m [%p] %u %d ", "%m [%p] %u %d %a ", "%m [%p] %u ", "%m [%p] %d %u "),
    *("%m|%-12u|%8d|%a|%p|", "%m [%p] %L %h %u@%d ", "%m [%p] %a %u@%d ", "%m [%p] %u/%d %h "),
    *("%m [%p] [%u] [%d] [%a] ", "%m [%p] %u@%h %d ", "%m [%p] %u@%d %i %a ", "%m [%p] %d@%u "),
    *("%m [%p] %L %u@%d ", "%m [%p] %u@%d %h %b %a ", "%m [%p] user=%u@%d "),
]
ODD_VALUES = {
    "u": ["shop-api", "kim@example.org", "kim.lee@corp.example.com", "svc.etl", "x y", "user"],
    "d": ["shop", "store-eu", "example.org", "db"],
    "a": ["psql", "[unknown]", "PostgreSQL JDBC Driver", "worker@web1", "a,user=root,db=x"],
    "h": ["10.1.2.3", "2001:db8::7", "[local]", "web1.example.com"],
}


def line(prefix, message, level="LOG", **values):
    values = VALUES | values
    head = re.sub(r"%(-?\d*)(.)", lambda it: f"%{it[1]}s" % values[it[2]], prefix)
    return f"{head}{level}:  {message}\n"


def logged(prefix, **values):
    return line(prefix, "duration: 1.500 ms  statement: SELECT 1", **values) * 2


def asks(result):
    return any("--log-line-prefix" in spot for spot in result.blind_spots)


def check(prefix, events):
    def value(*escapes):
        return VALUES[escapes[0]] if re.search(rf"%-?\d*[{''.join(escapes)}]", prefix) else None

    assert len(events) == 2
    for event in events:
        assert event.time == (1709294405 if "%t" in prefix else 1709294405.25)
        assert (event.user, event.database) == (value("u"), value("d"))
        assert (event.client, event.application) == (value("h", "r"), value("a"))
        assert event.session == (value("c") or value("p"))


@pytest.mark.parametrize("prefix", COMMON)
def test_common_prefixes_need_no_setting(prefix):
    result = read(logged(prefix))
    check(prefix, result.events)
    assert not asks(result)


@pytest.mark.parametrize("prefix", COMMON + AMBIGUOUS)
def test_an_inferred_prefix_is_right_or_asks(prefix):
    choose = random.Random(prefix).choice
    for _ in range(25):
        values = {escape: choose(options) for escape, options in ODD_VALUES.items()}
        user, database, application, host = values.values()
        values["r"] = host if host == "[local]" else f"{host}(5123)"
        unnamed = values | {"a": "[unknown]"}
        received = f"connection received: host={host} port=5123"
        login = f"connection authorized: user={user} database={database}"
        login += f" application_name={application}" * (application != "[unknown]")
        log = line(prefix, received, **unnamed | {"u": "[unknown]", "d": "[unknown]"})
        log += line(prefix, login, **unnamed) + logged(prefix, **values)
        result = read(log)
        event = result.events[-1]
        assert (event.user, event.database, event.client) == (user, database, host), log
        assert asks(result) or (event.application or "[unknown]") == application, log


@pytest.mark.parametrize("prefix", ["%m [%p] %u %d ", "%m [%p] %u %d %a "])
def test_an_email_address_is_not_split_into_a_user_and_a_database(prefix):
    result = read(logged(prefix, u="kim@example.org"))
    assert (result.events[0].user, asks(result)) == (None, True)


@pytest.mark.parametrize("prefix", ["%m [%p] %q%u@%d ", "%m %u@%d/%a ", "%m %u %d %i %a "])
def test_a_given_prefix_is_followed_exactly(prefix):
    log = logged(prefix, u="kim@example.org", a="worker@web1", i="CREATE TABLE")
    result = read(log, log_line_prefix=prefix)
    event = result.events[0]
    assert (event.user, event.database, asks(result)) == ("kim@example.org", "shop", False)
    assert event.application == ("worker@web1" if "%a" in prefix else None)


@pytest.mark.parametrize(
    "prefix", ["%m [%p] %u@%d %h %a ", "%m [%p] %u@%d [%a] %h ", "%m %u %d %p %h %a "]
)
def test_words_that_may_be_several_fields_are_asked_about(prefix):
    assert asks(read(logged(prefix, h="web1.example.com", a="worker@web1")))


def test_a_pasted_log_may_have_lost_its_double_spaces():
    log = logged("%t:%r:%u@%d:[%p]:") + "".join(
        line("%t:%r:%u@%d:[%p]:", message, level)
        for level, message in [("ERROR", "deadlock detected"), ("HINT", "x"), ("STATEMENT", "END")]
    )
    assert read(log.replace("  ", " ")).events == read(log).events


@pytest.mark.parametrize("prefix", [*COMMON, *(it for it in AMBIGUOUS if "%a %u" not in it)])
def test_any_prefix_can_be_given(prefix):
    check(prefix, read(logged(prefix), log_line_prefix=prefix).events)


@pytest.mark.parametrize("prefix", ["%t:%r:%u@%d:[%p]:", "%m [%p] %u@%d %r ", "%m client=%r "])
@pytest.mark.parametrize("host", ["::1", "2001:db8::7", "app-3.example.com"])
def test_clients_of_every_kind(prefix, host):
    assert read(logged(prefix, r=f"{host}(5432)")).events[0].client == host


@pytest.mark.parametrize("prefix", ["%m [%p] %q%u@%d ", "%m [%p] user=%u,db=%d "])
@pytest.mark.parametrize("user", ["x[teller", "x teller", "ann@example.com", "CORP\\ann", "zoë"])
def test_an_odd_name_is_read_whole(prefix, user):
    assert read(logged(prefix, u=user)).events[0].user == user


def test_connection_records_supply_what_the_prefix_lacks():
    events = read("""
2024-03-01 12:00:00.000 UTC [7] LOG:  connection received: host=10.1.2.3 port=5
2024-03-01 12:00:00.001 UTC [7] LOG:  connection authorized: user=ann database=shop \
application_name=my app SSL enabled (protocol=TLSv1.3, bits=256)
2024-03-01 12:00:00.002 UTC [7] LOG:  statement: SELECT 1
2024-03-01 13:00:00.000 UTC [7] LOG:  connection received: host=10.9.9.9 port=6
2024-03-01 13:00:00.001 UTC [7] FATAL:  password authentication failed for user "bob"
2024-03-01 13:00:01.000 UTC [8] FATAL:  no pg_hba.conf entry for host "::1", user "eve", \
database "hr", no encryption
""").events
    assert [(e.kind, e.user, e.client, e.application, e.database, e.error) for e in events] == [
        ("login", "ann", "10.1.2.3", "my app", "shop", None),
        ("statement", "ann", "10.1.2.3", "my app", "shop", None),
        ("login", "bob", "10.9.9.9", None, None, "authentication"),
        ("login", "eve", "::1", None, "hr", "authentication"),
    ]


def test_a_wrong_prefix_is_named_as_the_cause():
    assert "log_line_prefix" in read(logged("%m [%p] "), log_line_prefix="%t:%r:").diagnosis
    assert "%m" in read(logged("[%p] ")).diagnosis
    with pytest.raises(TxmonError, match="%z"):
        read(logged("%m "), log_line_prefix="%z")
