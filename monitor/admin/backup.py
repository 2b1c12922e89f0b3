"""Copies the state while the daemon runs."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import NamedTemporaryFile

from monitor.records.errors import TxmonError
from monitor.store import Store
from monitor.store.file import FILE_NAME


def back_up(store: Store, directory: Path) -> Path:
    """Make `directory` a state directory as of the latest checkpoint. Returns its one file."""
    target = directory / FILE_NAME
    if target.exists():
        raise TxmonError(f"{directory} already holds txmon state. Name a new directory.")
    with store.reading() as source:
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Under another name until it is whole, so that half a copy is never taken for one.
            with NamedTemporaryFile(dir=directory, suffix=".partial", delete=False) as partial:
                try:
                    with closing(sqlite3.connect(partial.name)) as copy:
                        source.backup(copy)
                    os.fsync(partial.fileno())
                    Path(partial.name).rename(target)
                finally:
                    Path(partial.name).unlink(missing_ok=True)
        except (OSError, sqlite3.OperationalError) as error:
            raise TxmonError(
                f"Cannot write the backup to {directory}: {getattr(error, 'strerror', error)}. "
                "Name a directory that has room and that this user may write to."
            ) from None
    return target
