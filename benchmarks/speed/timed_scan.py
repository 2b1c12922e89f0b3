"""Scan a short log, so that everything is imported, and then time `scan --state` of another.

It keeps to one core, so that all the work is done in this process. Options may follow.
"""

import os
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from monitor.cli.scan import command


def scan_seconds(log: str) -> float:
    with TemporaryDirectory() as state:
        began = time.process_time()
        command(["--json", "--state", state, *sys.argv[3:], log], standalone_mode=False)
        return time.process_time() - began


os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
    _, seconds = map(scan_seconds, sys.argv[1:3])
print(seconds)
