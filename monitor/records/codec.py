"""Opens saved state: MessagePack of a Struct that has a `version` field."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec import DecodeError, Struct, msgpack

from monitor.records.errors import TxmonError

State = TypeVar("State")


class _Header(Struct):
    version: int


def decode_state(
    saved: bytes,
    kind: type[State],
    description: str,
    migrations: Sequence[Callable[[bytes], bytes]] = (),
) -> State:
    """`migrations` lead from version 1 to 2, from 2 to 3, and so on to the current one.

    `description` names the state in errors: "model of orders".
    """
    try:
        version = msgpack.decode(saved, type=_Header).version
        if version > len(migrations) + 1:
            raise TxmonError(f"A newer txmon saved the {description}. Upgrade txmon to open it.")
        for migrate in migrations[version - 1 :]:
            saved = migrate(saved)
        return msgpack.decode(saved, type=kind)
    except DecodeError as error:
        raise TxmonError(
            f"The saved {description} is damaged ({error}). Restore the state directory from a "
            "backup, or move it away to start afresh."
        ) from None
