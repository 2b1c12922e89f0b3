"""Groups accounts that do like work."""

from collections.abc import Iterable
from itertools import islice

from monitor.profiles.account import AccountProfile

MAX_GROUPS = 50
MAX_PEERS = 20
MAX_SEARCHED = 200


def find_peers(newcomer: AccountProfile, shape: str, accounts: Iterable[AccountProfile]) -> None:
    """Until it has a record to be grouped by, its peers are those who run its statements."""
    # Nothing is learned from an account on its first visit, and a flood is made of those.
    for other in [it for it in islice(accounts, MAX_SEARCHED) if it.visits > 1]:
        is_alike = other is not newcomer and other.seen("shape", shape)
        if is_alike and other.name not in newcomer.peers and len(newcomer.peers) < MAX_PEERS:
            newcomer.peers.append(other.name)


def group_peers(accounts: Iterable[AccountProfile]) -> None:
    """Each account, busiest first, joins the first group whose founder does much the same.

    Programs are compared by their statements. People seldom share those, so by their tables.
    """
    groups: list[tuple[set[str], list[AccountProfile]]] = []
    for account in sorted(accounts, key=lambda account: -account.statements):
        account.peers = []
        known = account.known.get("table" if account.is_person else "shape")
        if not known:
            continue
        work = set(known.values)
        for theirs, members in groups:
            if _overlaps(work, theirs) and members[0].is_person == account.is_person:
                members.append(account)
                break
        else:
            if len(groups) < MAX_GROUPS:
                groups.append((work, [account]))
    for _, members in groups:
        for account in members:
            account.peers = [it.name for it in members[: MAX_PEERS + 1] if it is not account]


def _overlaps(one: set[str], other: set[str]) -> bool:
    """One who has done little so far can share only a little with one who has done much."""
    if one.isdisjoint(other):
        return False
    smaller, larger = sorted([len(one), len(other)])
    return len(one & other) >= max(0.6 * smaller, 0.2 * larger)
