"""What every server needs: a port, a program, a process, and a way to wait."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx


class Unavailable(Exception):
    """A server is not installed. Tests skip with this message, except under CI=true."""


def free_port():
    """A port left in TIME_WAIT: a server can bind it, but no parallel test is handed it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname()):
            listener.accept()[0].close()
        return listener.getsockname()[1]


def find_program(name, remedy):
    if path := shutil.which(name):
        return path
    raise Unavailable(f"{name} is not on PATH: {remedy}")


def cache_directory():
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "txmon-tests"


def wait_for(condition, what="the condition", timeout=60):
    """The first true result of `condition()`. The limit is generous, as machines get busy."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.05)
    return result


def answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


def start(command, log, ready, timeout=120, **options):
    """Start a server that writes to the file `log`, and return it once `ready()` is true."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )

    def started():
        if process.poll() is not None:
            raise RuntimeError(f"{command[0]} ended:\n{log.read_text(errors='replace')[-3000:]}")
        return ready()

    try:
        wait_for(started, f"{command[0]} to start", timeout)
    except BaseException:
        kill(process)
        raise
    return process


def kill(process):
    process.kill()
    process.wait()


@contextmanager
def running(command, log, ready, **options):
    process = start(command, log, ready, **options)
    try:
        yield process
    finally:
        kill(process)
