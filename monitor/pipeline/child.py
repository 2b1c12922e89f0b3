"""Runs a generator in a second process, so that it and its consumer have a core each."""

import fcntl
import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Generator, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import TypeVar

from monitor.records.errors import TxmonError

PIPE_BYTES = 1024 * 1024  # how far the child may get ahead; Linux allows no more by default

T = TypeVar("T")


def has_second_core() -> bool:
    """Only Linux is asked, as forking is unsafe elsewhere."""
    return sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1


def iterate_in_child(items: Iterable[T]) -> Generator[T]:
    """Iterates over a forked copy of `items`. What that raises is raised here, in its turn."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    with suppress(PermissionError):  # a smaller pipe is only slower
        fcntl.fcntl(sender, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    child = multiprocessing.get_context("fork").Process(
        target=_send_all, args=(items, sender, receiver), daemon=True
    )
    with sender:
        child.start()
    try:
        while not isinstance(item := _receive(receiver), StopIteration):
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        child.kill()
        child.join()
        receiver.close()


def _receive(receiver: "Connection[object, T]") -> T:
    try:
        return receiver.recv()
    except (EOFError, OSError):
        raise TxmonError(
            "The process that reads the files was killed, perhaps for lack of memory. "
            "Nothing was saved: scan them again."
        ) from None


def _send_all(items: Iterable[object], sender: Connection, receiver: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent, which ends this
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # and if the parent dies, the next send does
    receiver.close()
    try:
        for item in items:
            sender.send(item)
    except Exception as error:
        error.add_note(traceback.format_exc())
        sender.send(error)
    else:
        sender.send(StopIteration())
