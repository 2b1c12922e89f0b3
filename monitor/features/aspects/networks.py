"""Where an account connects from. People move between office and VPN, and pods between subnets."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from monitor.features.aspects.look import Look
from monitor.features.finding import Finding
from monitor.features.habits.memory import Memory
from monitor.features.names import LONGEST_NAME, networks_of

NEW_NETWORK = 3.5
NEW_HOST = 1.6
SHARED_CAUSE = 2.5  # a network this strange ties together all the accounts that come from it
ROAMING_SUBNETS = 3  # one service in this many subnets shows that they are one pool


def judge_client(look: Look, client: str) -> Iterator[Finding]:
    subnet, wider = networks_of(client)
    if strength := NEW_NETWORK * _remoteness(look, subnet, wider):
        finding = _finding(look, "network", subnet, client, strength)
        finding.lessons += (("wider network", wider),)
        finding.causes = (f"network {subnet}",) if strength > SHARED_CAUSE else ()
        finding.deed = f"coming from {subnet}"
        yield finding
    elif strength := NEW_HOST * look.surprise("host", client[:LONGEST_NAME]):
        yield _finding(look, "host", client[:LONGEST_NAME], client, strength)


def learn_client(look: Look, client: str) -> None:
    memory, account = look.memory, look.account
    subnet, wider = networks_of(client)
    is_new = not account.knows("host", client[:LONGEST_NAME])
    if is_new and account.rigidity > 0.5:
        account.rollout_at = look.event.time
    memory.learn(account, "host", client[:LONGEST_NAME])
    memory.learn(account, "network", subnet)
    memory.learn(account, "wider network", wider)

    everyone, age = memory.everyone, memory.calendar.age
    if account.exploratory and account.statements >= 10:
        everyone.learn("people's network", subnet, age)
    elif account.is_application:
        everyone.learn("service network", subnet, age)
    if is_new and not account.exploratory:
        latest = map(networks_of, islice(reversed(account.known["host"].values), 32))
        if len({sibling for sibling, around in latest if around == wider}) >= ROAMING_SUBNETS:
            everyone.learn("roaming network", wider, age)


def _finding(look: Look, aspect: str, value: str, client: str, strength: float) -> Finding:
    usual = look.usual(aspect)
    words = f"connected from a new {aspect}", f"from {client[:LONGEST_NAME]} (usually {usual})"
    return look.novelty(aspect, (aspect, value), strength, *words, usual)


def _remoteness(look: Look, subnet: str, wider: str) -> float:
    if not look.strangeness("network", subnet):
        return 0.0
    account, everyone = look.account, look.memory.everyone
    near = look.surprise("network", subnet)
    far = max(near, look.surprise("wider network", wider))
    if not look.memory.is_learning:  # by now the server's own networks have all shown
        far = max(far, replace(look, account=everyone).surprise("wider network", wider))
    if _belongs_to_people(look.memory, subnet, wider):
        return 0.4 * near if account.exploratory else far
    if look.strangeness("wider network", wider) == 1 and (account.statements or far > near):
        return far
    if everyone.knows("roaming network", wider):
        return 0.0
    # Another service's subnet suggests a move by an intruder; an empty one, a move by its owners.
    return near * look.memory.ripeness * (0.9 if everyone.knows("network", subnet) else 0.75)


def _belongs_to_people(memory: Memory, subnet: str, wider: str) -> bool:
    """One-off jobs look like people, so among roaming pods it takes more than a visit or two."""
    everyone = memory.everyone
    visits = everyone.occasions_of("people's network", subnet)
    if everyone.knows("roaming network", wider):
        return visits >= 5 and not everyone.knows("service network", subnet)
    return visits > 0
