"""A throw-away PostgreSQL server that logs every statement in all three formats."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import pytest

from tests.servers.relay import relay
from tests.servers.support import Unavailable, free_port, start

SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "fsync": "off",
    "shared_buffers": "32MB",
    "logging_collector": "on",
    "log_destination": "stderr,csvlog,jsonlog",
    "log_filename": "postgresql.log",
    "log_file_mode": "0644",
    "log_rotation_age": 0,
    "log_rotation_size": 0,
    "log_timezone": "UTC",
    "log_line_prefix": "%m [%p] %q%u@%d ",
    "log_connections": "on",
    "log_min_duration_statement": 0,
}
PGAUDIT = {
    "shared_preload_libraries": "pgaudit",
    "pgaudit.log": "all",
    "pgaudit.log_relation": "on",
    "pgaudit.log_rows": "on",
}
# The superuser needs no password, so that setting up is easy whatever the others need.
HBA = """\
local all all trust
host all postgres 127.0.0.0/8 trust
host replication postgres 127.0.0.0/8 trust
host all all 127.0.0.0/8 {auth}
"""
SUFFIXES = {"stderr": ".log", "csvlog": ".csv", "jsonlog": ".json"}


class Postgres:
    def __init__(self, directory, programs, account):
        self.directory = directory
        self.programs = programs
        self.account = account
        self.port = free_port()
        self.log_directory = directory / "data" / "log"

    def log(self, format="jsonlog"):
        return self.log_directory / f"postgresql{SUFFIXES[format]}"

    def run(
        self,
        program,
        *arguments,
        user="postgres",
        database="postgres",
        password=None,
        application=None,
        source=None,
        input=None,
        env=None,
        check=True,
    ):
        """Run psql, pgbench or pg_dump as a client, from the loopback address `source`."""
        with relay(self.port, source) if source else nullcontext(self.port) as port:
            connection = {
                "PGHOST": "127.0.0.1",
                "PGPORT": str(port),
                "PGUSER": user,
                "PGDATABASE": database,
                "PGPASSWORD": password,
                "PGAPPNAME": application,
            }
            result = subprocess.run(
                [self.programs / program, *map(str, arguments)],
                env={name: value for name, value in connection.items() if value} | (env or {}),
                input=input or "",
                capture_output=True,
                text=True,
            )
        if check and result.returncode:
            raise RuntimeError(f"{program} failed: {result.stderr}")
        return result

    def sql(self, script, *, check=True, **client):
        """Run statements one by one and return their rows. With check=False, errors go by."""
        options = ["-XAtqw", "-v", f"ON_ERROR_STOP={int(check)}"]
        return self.run("psql", *options, input=script, check=check, **client).stdout.strip()

    def start(self):
        data = self.directory / "data"
        # The logging collector outlives the server, and inherits this pipe: its end is theirs.
        self._ended, inherited = os.pipe()
        try:
            self.process = start(
                [self.programs / "postgres", "-D", data],
                self.directory / "startup.txt",
                ready=lambda: _is_ready(data / "postmaster.pid"),
                pass_fds=[inherited],
                **self.account,
            )
        finally:
            os.close(inherited)

    def stop(self):
        """Shut down. After this the logs are complete."""
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
            self.process.wait()
            os.read(self._ended, 1)
            os.close(self._ended)


@contextmanager
def postgres(settings=None, *, pgaudit=False, auth="trust", version=None):
    """`settings` go over the defaults above. `auth` may be "scram-sha-256".

    The server is the machine's own, or with `version` the one that `.ci/install-servers` fetches.
    """
    programs = _fetched_programs(version) if version else _find_programs()
    settings = SETTINGS | (PGAUDIT if pgaudit else {}) | (settings or {})
    with tempfile.TemporaryDirectory(prefix="txmon-postgres-") as name:
        directory, data = Path(name), Path(name) / "data"
        account = {"cwd": directory}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(directory, "nobody")
            account |= {"user": "nobody"}
        initdb = [programs / "initdb", "-N", "-U", "postgres", "-E", "UTF8", "--no-locale", data]
        subprocess.run(initdb, check=True, capture_output=True, **account)
        (data / "pg_hba.conf").write_text(HBA.format(auth=auth))
        server = Postgres(directory, programs, account)
        settings |= {"port": server.port, "unix_socket_directories": directory}
        with (data / "postgresql.conf").open("a") as config:
            for key, value in settings.items():
                print(key, "=", "'" + str(value).replace("'", "''") + "'", file=config)
        try:
            server.start()
        except RuntimeError as error:
            if "pgaudit" in str(error) and "No such file" in str(error):
                raise Unavailable("pgaudit is missing: install postgresql-N-pgaudit") from None
            raise
        try:
            yield server
        finally:
            server.stop()


def _find_programs():
    """Debian keeps the server's programs off PATH, in a directory for each version."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    initdb = shutil.which("initdb") or next(iter(debian), None)
    if initdb is None:
        raise Unavailable("PostgreSQL is missing: install version 15 or later, with pgaudit")
    return Path(initdb).resolve().parent


def _fetched_programs(version):
    prefix = Path(f"/opt/txmon-tests/postgresql-{version}")
    if not (prefix / "bin/initdb").exists():
        pytest.skip(f"run: micromamba create -p {prefix} -c conda-forge postgresql={version}")
    return prefix / "bin"


def _is_ready(pid_file):
    """Read from the server's own status line, as a trial connection would show in the log."""
    with suppress(FileNotFoundError):
        return not {"ready", "standby"}.isdisjoint(pid_file.read_text().split())
