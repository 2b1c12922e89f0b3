"""log_line_prefix, inferred and given."""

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
]


def logged(prefix, **values):
    values = VALUES | values
    head = re.sub(r"%(-?\d*)(.)", lambda it: f"%{it[1]}s" % values[it[2]], prefix)
    return f"{head}LOG:  duration: 1.500 ms  statement: SELECT 1\n" * 2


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
    check(prefix, read(logged(prefix)).events)


@pytest.mark.parametrize("prefix", [*COMMON, "%m %u %d %p %h %a ", "%m|%-12u|%8d|%a|%p|"])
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
