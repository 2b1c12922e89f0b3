"""A throw-away MySQL server from conda-forge that writes its slow, general and error logs."""

import getpass
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.servers.support import free_port, kill, start

SETTINGS = {
    "bind-address": "127.0.0.1",
    "mysqlx": "OFF",
    "skip-name-resolve": "ON",
    "slow-query-log": "ON",
    "long-query-time": 0,
    "log-slow-extra": "ON",
    "general-log": "ON",
    "log-error-verbosity": 3,
}
QUICK = ["--innodb-redo-log-capacity=8M", "--innodb-doublewrite=OFF", "--performance-schema=OFF"]


class MySQL:
    def __init__(self, programs, directory):
        self.programs, self.directory, self.port = programs, directory, free_port()
        self.process = None

    def log(self, name):
        """The path of the "slow", "general" or "error" log."""
        return self.directory / f"{name}.log"

    def server_command(self, *options):
        own = [f"--datadir={self.directory / 'data'}", f"--user={getpass.getuser()}"]
        return [self.programs / "mysqld", "--no-defaults", *own, *QUICK, *options]

    def start(self):
        places = {
            "port": self.port,
            "socket": self.directory / "socket",
            "slow-query-log-file": self.log("slow"),
            "general-log-file": self.log("general"),
            "log-error": self.log("error"),
        }
        self.log("error").touch()
        starts = self._starts()
        command = self.server_command(*(f"--{k}={v}" for k, v in (SETTINGS | places).items()))
        self.process = start(command, self.directory / "output", lambda: self._starts() > starts)

    def _starts(self):
        return self.log("error").read_text().count("ready for connections")

    def run(self, program, *arguments, user="root", password=None, input=""):
        """Errors go by. Root has no password, and may come only through the socket."""
        place = [f"-S{self.directory / 'socket'}"] if user == "root" else ["-h127.0.0.1"]
        options = ["--no-defaults", *place, f"-P{self.port}", f"-u{user}"]
        options += [f"-p{password}"] if password else []
        command = [self.programs / program, *options, *arguments]
        subprocess.run(command, input=input.encode(), capture_output=True)

    def sql(self, script, **client):
        self.run("mysql", "--force", "--comments", input=script, **client)


@contextmanager
def mysql(version):
    prefix = Path(f"/opt/txmon-tests/mysql-{version}")
    if not (prefix / "bin/mysqld").exists():
        packages = f"mysql-server={version} mysql-client={version}"
        pytest.skip(f"run: micromamba create -p {prefix} -c conda-forge {packages}")
    with tempfile.TemporaryDirectory(prefix="txmon-mysql-") as name:
        server = MySQL(prefix / "bin", Path(name))
        command = server.server_command("--initialize-insecure")
        subprocess.run(command, check=True, capture_output=True)
        server.start()
        try:
            yield server
        finally:
            kill(server.process)
