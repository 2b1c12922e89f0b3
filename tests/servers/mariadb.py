"""A throw-away MariaDB server that writes its slow log, general log and audit log."""

import getpass
import os
import subprocess
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path

from tests.servers.relay import relay
from tests.servers.support import find_program, free_port, running

SETTINGS = {
    "bind-address": "127.0.0.1",
    "skip-name-resolve": "ON",
    "innodb-flush-log-at-trx-commit": 0,
    "slow-query-log": "ON",
    "long-query-time": 0,
    "general-log": "ON",
    "plugin-load-add": "server_audit",
    "server-audit-logging": "ON",
    "server-audit-file-rotations": 0,
}


class MariaDB:
    def __init__(self, directory):
        self.directory = directory
        self.port = free_port()

    def log(self, name):
        """The path of the "slow", "general" or "audit" log."""
        return self.directory / f"{name}.log"

    def run(
        self, program, *arguments, user="root", password=None, source=None, input="", check=True
    ):
        """Run mariadb or mariadb-dump as a client, from the loopback address `source`."""
        with relay(self.port, source) if source else nullcontext(self.port) as port:
            options = ["--no-defaults", "-h127.0.0.1", f"-P{port}", f"-u{user}"]
            options += [f"-p{password}"] if password else []
            result = subprocess.run(
                [_program(program), *options, *arguments],
                input=input,
                capture_output=True,
                text=True,
            )
        if check and result.returncode:
            raise RuntimeError(f"{program} failed: {result.stderr}")
        return result

    def sql(self, script, *, check=True, **client):
        """Run statements one by one and return their rows. With check=False, errors go by."""
        options = ["--skip-column-names", "--comments", *([] if check else ["--force"])]
        return self.run("mariadb", *options, input=script, check=check, **client).stdout.strip()

    def sysbench(self, *arguments, user, password, database):
        """The command line for a sysbench run against this server."""
        account = {"host": "127.0.0.1", "port": self.port, "user": user, "password": password}
        options = [f"--mysql-{key}={value}" for key, value in (account | {"db": database}).items()]
        return [find_program("sysbench", "install sysbench"), *options, *arguments]


@contextmanager
def mariadb(settings=None, *, timezone="UTC"):
    """`settings` go over the defaults above. The root account has no password."""
    with tempfile.TemporaryDirectory(prefix="txmon-mariadb-") as name:
        server = MariaDB(Path(name))
        common = [
            "--no-defaults",
            f"--datadir={server.directory / 'data'}",
            f"--user={getpass.getuser()}",
            "--innodb-log-file-size=8M",
        ]
        install = [_program("mariadb-install-db"), *common, "--skip-test-db"]
        subprocess.run(
            [*install, "--auth-root-authentication-method=normal"], check=True, capture_output=True
        )
        places = {
            "port": server.port,
            "socket": server.directory / "socket",
            "slow-query-log-file": server.log("slow"),
            "general-log-file": server.log("general"),
            "server-audit-file-path": server.log("audit"),
        }
        options = [f"--{k}={v}" for k, v in (SETTINGS | places | (settings or {})).items()]
        output = server.directory / "startup.txt"
        with running(
            [_program("mariadbd"), *common, *options],
            output,
            ready=lambda: "ready for connections" in output.read_text(),
            env=os.environ | {"TZ": timezone},
        ):
            yield server


def _program(name):
    """Debian keeps the server off an ordinary user's PATH."""
    debian = Path("/usr/sbin", name)
    return debian if debian.exists() else find_program(name, "install mariadb-server")
