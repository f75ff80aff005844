PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint check-wheels bench bench-scale

run: .venv/installed
	$(BIN)/kintail watch

test: .venv/installed-dev
	$(BIN)/pytest -q -n 3

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

check-wheels: .venv/installed-dev
	UV=$(BIN)/uv .ci/check-wheels

# BENCH holds words and options; BENCH=--help lists them.
bench: .venv/installed
	$(BIN)/python benchmarks/compare.py $(if $(BENCH_HOME),--home "$(BENCH_HOME)") $(BENCH)

bench-scale: .venv/installed
	$(BIN)/python benchmarks/scale.py $(BENCH)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ .venv/installed
