"""Programs that Debian does not package, so that their tests skip even in CI."""

import shutil

import pytest

from tests.servers.support import cache_directory


def find_tool(name):
    found = shutil.which(name, path=cache_directory() / "bin") or shutil.which(name)
    return found or pytest.skip(f"{name} is missing: run .ci/install-tool {name}")
