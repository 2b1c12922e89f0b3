PYTHON ?= python3
BIN := .venv/bin
# More than the cores of a small machine, as many tests wait for a server.
WORKERS ?= 4

.PHONY: demo test lint

demo: .venv/.run
	$(BIN)/txmon demo

test: .venv/.dev
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
