"""Rules for the package as a whole."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "monitor"
# A part imports only from earlier lines.
LAYERS = [
    "records outliers spreadsheet",
    "aws profiles sql text",
    "activity formats kafka policies table",
    "signals sources store",
    "channels history incidents",
    "detector",
    "pipeline",
    "admin",
    "web",
    "config",
    "daemon",
    "demo",
    "cli",
    "__init__ __main__",
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts.split()}


@pytest.fixture(scope="module")
def nodes():
    """Of each module, by its name inside the package."""
    return {
        ".".join(path.relative_to(PACKAGE).with_suffix("").parts): [
            *ast.walk(ast.parse(path.read_bytes()))
        ]
        for path in PACKAGE.rglob("*.py")
    }


def imports(nodes):
    names = [alias.name for it in nodes if isinstance(it, ast.Import) for alias in it.names]
    names += [it.module for it in nodes if isinstance(it, ast.ImportFrom)]
    return {name.removeprefix("monitor.") for name in names if name.startswith("monitor.")}


def test_imports_run_one_way(nodes):
    parts = {
        (module.partition(".")[0], imported.partition(".")[0])
        for module in nodes
        for imported in imports(nodes[module])
    }
    assert [(a, b) for a, b in parts if a != b and LEVEL[b] >= LEVEL[a]] == []


def test_no_class_name_is_defined_twice(nodes):
    modules = defaultdict(list)
    for module in nodes:
        for node in (it for it in nodes[module] if isinstance(it, ast.ClassDef)):
            modules[node.name.lstrip("_")].append(module)
    assert {name: found for name, found in modules.items() if len(found) > 1} == {}
