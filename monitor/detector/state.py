"""All that a detector saves. A released field keeps its name, its place and its meaning."""

from math import inf

import msgspec
from msgspec import Struct, field

from monitor.detector.clock import Clock
from monitor.detector.examiner import Seat
from monitor.detector.hindsight import Hindsight
from monitor.detector.journal import Journal
from monitor.features.aspects.logins import Logins
from monitor.features.habits.memory import Memory
from monitor.features.transactions import Transactions
from monitor.incidents.desk import Files
from monitor.policies.overrides import Override
from monitor.records.errors import TxmonError

STATE_VERSION = 1


class Version(Struct):
    version: int


class State(Struct, gc=False):
    version: int = STATE_VERSION
    clock: Clock = field(default_factory=Clock)
    transactions: Transactions = field(default_factory=Transactions)
    memory: Memory = field(default_factory=Memory)
    logins: Logins = field(default_factory=Logins)
    hindsight: Hindsight = field(default_factory=Hindsight)
    files: Files = field(default_factory=Files)
    journal: Journal = field(default_factory=Journal)
    orders: list[Override] = []
    check_absences_at: float = inf
    refitted_age: float = 0.0
    last_time: float | None = None  # of the latest event judged
    # These three are kept by other objects, and filled in for a snapshot.
    seats: list[tuple[Seat, str]] = []
    grid: bytes | None = None
    numbers: dict[str, tuple[int, bytes]] = {}


def decode_state(server: str, saved: bytes) -> State:
    try:
        if msgspec.msgpack.decode(saved, type=Version).version > STATE_VERSION:
            raise TxmonError(
                f"The model of {server} was saved by a later txmon. Upgrade to open it."
            )
        return msgspec.msgpack.decode(saved, type=State)
    except msgspec.DecodeError as error:
        raise TxmonError(
            f"The saved model of {server} is damaged ({error})."
            " Restore the state directory from a backup, or move it aside to learn again."
        ) from None
