PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
# plugins/pictures needs PyTorch, so only .ci/pictures installs and tests it.
PLUGINS := $(filter-out plugins/pictures,$(patsubst %/pyproject.toml,%,$(wildcard plugins/*/pyproject.toml)))

# One thread for each test process: the processes already fill the cores.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal

.PHONY: demo test test-slow format lint docs

demo: .venv/installed
	$(BIN)/simsearch demo

test: .venv/installed-dev
	$(PYTEST) -m "not slow" tests $(PLUGINS)

test-slow: .venv/installed-dev
	$(PYTEST) -m slow tests

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml $(PLUGINS:%=%/pyproject.toml) | .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable '.[dev]' $(PLUGINS:%=--editable %)
	touch $@ .venv/installed
