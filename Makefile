PYTHON ?= python3
WORKERS ?= 4
BIN := .venv/bin
FOLDERS := $(patsubst %/__init__.py,%,$(wildcard */__init__.py))

.PHONY: run install test test-slow test-all test-live lint check-wheels bench bench-scale

run: .venv/installed
	$(BIN)/kintail watch

install: .venv/installed-dev

test: .venv/installed-dev
	$(BIN)/pytest -q -n $(WORKERS) --dist worksteal -m 'not slow'

test-slow: .venv/installed-dev
	$(BIN)/pytest -q -n $(WORKERS) --dist worksteal -m slow

test-all: test test-slow

# LIVE holds options for pytest, such as LIVE='-k killed'.
test-live: .venv/installed-dev
	tests/live/install .venv/agents
	tests/live/run .venv/agents $(LIVE)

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

# pip maps the folders to `kintail.*` with an import hook, which editors cannot follow. They do follow these links.
.venv/editable: pyproject.toml | $(BIN)/python
	rm -rf $@
	mkdir -p $@/kintail
	ln -s $(addprefix ../../../,$(FOLDERS)) $@/kintail
	echo "$(CURDIR)/$@" > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/kintail-editable.pth"

.venv/installed: pyproject.toml | .venv/editable
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: pyproject.toml | .venv/editable
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ .venv/installed
