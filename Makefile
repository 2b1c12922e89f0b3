PYTHON ?= python3
BIN := .venv/bin
# More than the cores of a small machine, as many tests wait for a server.
WORKERS ?= 4
# Tests that need no server and end within a minute.
QUICK := test_layout.py cdc/test_streams.py config/test_reference.py \
	detection/test_trouble.py detection/test_overrides.py detection/test_without_sql.py \
	formats/test_timestamps.py formats/test_events.py formats/test_understood.py \
	history/test_audit.py history/test_search.py history/test_triage.py mapped \
	outliers/test_contract.py outliers/test_lof.py pipeline/test_merge.py policies \
	postgres/test_prefixes.py postgres/test_waiting.py released sql/test_risks.py store \
	table/test_cells.py web/test_pages.py

.PHONY: demo test quick lint

demo: .venv/.run
	$(BIN)/txmon demo

test: .venv/.dev
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder

quick: .venv/.dev
	$(BIN)/pytest --numprocesses auto $(addprefix tests/,$(QUICK))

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
