PYTHON ?= python3
BIN := .venv/bin
PLUGINS := $(patsubst %/pyproject.toml,%,$(wildcard plugins/*/pyproject.toml))

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/simsearch demo

# One thread for each test process: the processes already fill the cores.
test: .venv/installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 8 tests $(PLUGINS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml $(PLUGINS:%=%/pyproject.toml) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]' $(PLUGINS:%=--editable %)
	touch $@ .venv/installed
