"""How far a new subnet is from an account's own. People move about, and so do pods."""

from itertools import islice
from math import inf

from monitor.profiles.clock import WEEK
from monitor.profiles.names import networks_of
from monitor.profiles.values import Seen
from monitor.signals.signal import ScoringContext

NEARBY = 0.6  # another subnet of a network that it uses
FOLLOWING = 0.45  # where others of its kind have been
POOL_SUBNETS = 3
MAX_HOSTS_SEARCHED = 32


def remoteness(context: ScoringContext, subnet: str, wider: str) -> float:
    """From 0 to 1, for a subnet that is new to the account."""
    account, clock, everyone = context.account, context.clock, context.profiles.everyone
    people, surprise = context.profiles.people, context.surprise("network", subnet)
    is_pool = everyone.seen("pool", wider) is not None
    if is_pool and account.knows("wider network", wider, clock):
        is_office = people.has_habit("network", subnet, clock)
        return surprise * (is_office and not everyone.seen("application network", subnet))
    is_staff, own = _is_staff(context), account.seen("network", subnet)
    since = own.first if own else inf
    # When the VPN or the cluster moves, the first to follow it is news, and the rest are not.
    if is_staff and _came_before(everyone.seen("network", subnet), since):
        return surprise * FOLLOWING
    if _came_before(account.seen("wider network", wider), since):
        return surprise * (
            1.0 if people.has_habit("network", subnet, clock) and not is_staff else NEARBY
        )
    if _roams(context) and _came_before(everyone.seen("roamed network", wider), since):
        return surprise * FOLLOWING
    if not everyone.has_habit("wider network", wider, clock):
        stability = everyone.stability("wider network", clock)
        if account.is_application:  # however much the staff travel
            return max(surprise, stability, account.stability("wider network", clock))
        # It takes a week for everyone to show the networks that they use.
        return max(surprise, stability * min(1.0, clock.age / WEEK))
    if account.is_newcomer(clock):
        return 0.0
    if is_staff and people.has_habit("wider network", wider, clock):
        return surprise * NEARBY
    return max(surprise, account.stability("wider network", clock))


def learn_pool(context: ScoringContext, subnet: str, wider: str) -> None:
    """Pods get addresses all over one network, which shows in a program's use of many subnets."""
    account, everyone, clock = context.account, context.profiles.everyone, context.clock
    everyone.learn("application network", subnet, clock)
    if _roams(context):
        everyone.learn("roamed network", wider, clock)
    if context.is_new("network", subnet):
        hosts = islice(reversed(account.known["host"].values), MAX_HOSTS_SEARCHED)
        if len({it for it, around in map(networks_of, hosts) if around == wider}) >= POOL_SUBNETS:
            everyone.learn("pool", wider, clock)


def _came_before(seen: Seen | None, age: float) -> bool:
    return seen is not None and seen.first < age


def _roams(context: ScoringContext) -> bool:
    homes = context.account.commonest("wider network", 1, context.clock)
    return any(context.profiles.everyone.seen("pool", home) for home in homes)


def _is_staff(context: ScoringContext) -> bool:
    """Those who only use a tool look like programs, but they keep office hours among people."""
    account, clock, people = context.account, context.clock, context.profiles.people
    keeps_office_hours = 4 <= len(account.commonest("hour", 24, clock)) <= 16
    moves_about = len(account.commonest("wider network", 2, clock)) > 1
    homes = account.commonest("network", 1, clock)
    is_among_people = any(people.has_habit("network", home, clock) for home in homes)
    return account.is_person or (keeps_office_hours and (moves_about or is_among_people))
