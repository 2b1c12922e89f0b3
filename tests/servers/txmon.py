"""The real `txmon` command, as a process."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
import yaml
from prometheus_client.parser import text_string_to_metric_families

from monitor.web.tokens import read_token
from tests.servers.support import answers, free_port, kill, start

COMMAND = [sys.executable, "-m", "monitor"]


def txmon(*arguments, input="", env=None, cwd=None, check=True, timeout=240):
    """Run a command to its end. Whatever its exit status, it must not show a traceback."""
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=input,
        env=os.environ | (env or {}),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert "Traceback (most recent call last)" not in result.stderr, result.stderr
    assert not (check and result.returncode), result.stderr
    return result


class Daemon:
    """`txmon run` with its config, state and output in one directory, on a free port."""

    def __init__(self, directory, config, env=None):
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.config_path = directory / "monitor.yml"
        self.state = directory / "state"
        self.log = directory / "output.txt"  # standard output and error of every run
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._env = os.environ | (env or {})
        self.configure(config)

    def configure(self, config):
        self._web = {"listen": f"127.0.0.1:{self.port}"} | config.get("web", {})
        complete = {"state_directory": str(self.state)} | config | {"web": self._web}
        self.config_path.write_text(yaml.safe_dump(complete))

    def start(self, wait=True):
        self.process = start(
            [*COMMAND, "run", "--config", self.config_path],
            self.log,
            ready=lambda: not wait or answers(f"{self.url}/readyz"),
            cwd=self.directory,
            env=self._env,
        )

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        kill(self.process)

    @property
    def output(self):
        return self.log.read_text()

    def get(self, path):
        token = self._web.get("token") or read_token(self.state)
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.get(self.url + path, headers=headers, trust_env=False, timeout=30)

    def metric(self, name, **labels):
        """The sum of the series with this name and these labels."""
        families = text_string_to_metric_families(self.get("/metrics").text)
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )


@contextmanager
def daemon(directory, config, *, env=None, wait=True):
    """`config` is the YAML as a dict. The state directory and the port are filled in."""
    running = Daemon(directory, config, env)
    running.start(wait)
    try:
        yield running
    finally:
        running.kill()
