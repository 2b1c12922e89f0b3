"""Folds names that vary by design (dated partitions, rotating roles, addresses) into one."""

import re
from functools import lru_cache
from ipaddress import ip_address, ip_network

MAX_NAME = 200

_DIGIT = re.compile(r"[0-9]")  # far quicker than \d
_SERIAL = re.compile(
    r"(?<![a-z\d])(?=[a-f]*\d)[\da-f]{8,}(?:[-_][\da-f]{4,12}){0,4}(?![a-z\d])|\d+"
)
_NUMBERS = re.compile(r"#(?:[-_.:]?#)+")
_DATE = re.compile(r"(?<![^\W_])20\d\d(?:[-_.]?[wqm]?\d{1,2}){1,2}(?![^\W_])")
_WORD = re.compile(r"[A-Za-z0-9]+")
_GENERATED = re.compile(
    r"\d{8,}"  # a date or a time; a staff number is shorter
    r"|(?=[a-f]*\d)[0-9a-f]{8,}"
    r"|(?=.*\d[A-Za-z])(?=.*[A-Za-z]\d).{10,}"
    r"|(?=(?:.*?[a-z][A-Z]){2})(?=(?:.*?[A-Z]){6}).{16,}"
)


def _lacks_digits(text: str) -> bool:
    return text.isascii() and not _DIGIT.search(text)


def without_serials(text: str) -> str:
    """`orders_2026_03` and `orders_2026_04` both become `orders_#`."""
    if _lacks_digits(text):
        return text
    return _NUMBERS.sub("#", _SERIAL.sub("#", text))


@lru_cache(maxsize=4096)
def table_name(table: str) -> str:
    """Without its schema, so that every tenant's copy of a table is one table."""
    return without_serials(table.lower().rpartition(".")[2][:MAX_NAME])


@lru_cache(maxsize=4096)
def account_name(user: str) -> str:
    """The name that stays when a secrets manager rotates a role. `ann2` is not `ann1`."""
    return without_generated(user[:MAX_NAME])


def without_generated(text: str) -> str:
    if text.islower() and "*" not in text and _lacks_digits(text):  # only saves time
        return text
    words = _WORD.sub(lambda word: "*" if _GENERATED.fullmatch(word[0]) else word[0], text)
    words = _DATE.sub("*", words)
    return re.sub(r"\*(?:[-_.]\*)+", "*", words)


@lru_cache(maxsize=4096)
def application_name(application: str) -> str:
    """The program without its version, process id or open document."""
    program = re.split(r" - | <|[@\[(]", application[:MAX_NAME])[0].strip()
    return without_serials(account_name(program or application)).replace("#", "*")


@lru_cache(maxsize=4096)
def networks_of(client: str) -> tuple[str, str]:
    """The client's subnet, and the wider network in which a sibling subnet would lie."""
    try:
        address = ip_address(client)
    except ValueError:
        host, _, domain = without_serials(client[:MAX_NAME]).partition(".")
        return f"{host}.{domain}".rstrip(".").replace("#", "*"), domain or host
    address = getattr(address, "ipv4_mapped", None) or address
    subnet, wider = (24, 16) if address.version == 4 else (64, 48)
    block = ip_network((address.packed, subnet), strict=False)
    return str(block), str(block.supernet(new_prefix=wider))
