PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python --constraint requirements.lock

.PHONY: run copilot test e2e check format lock bench chaos

run: .venv/installed
	@$(BIN)/skerry serve $(ARGS)

copilot: .venv/installed
	@$(BIN)/python examples/copilot/start.py $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -q -n 4 --ignore tests/e2e $(ARGS)

e2e: .venv/installed-dev
	$(BIN)/pytest -q -n 4 --dist loadfile --no-loadscope-reorder --timeout 1500 tests/e2e $(ARGS)

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m bench.speed $(ARGS)

chaos: .venv/installed-dev
	$(BIN)/python -m bench.chaos --servers 1 $(ARGS)
	$(BIN)/python -m bench.chaos --servers 2 $(ARGS)
	$(BIN)/python -m bench.chaos --servers 3 --postgres $(ARGS)
	$(BIN)/python -m bench.chaos.recovery
	$(BIN)/python -m bench.chaos.burst
	$(BIN)/python -m bench.chaos.family
	$(BIN)/python -m bench.chaos.disk
	$(BIN)/python -m bench.chaos.limits
	$(BIN)/python -m bench.chaos.stalls

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

lock: .venv/installed-dev
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate --no-header \
		pyproject.toml --output-file requirements.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Skerry needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	@$(PYTHON) -m venv --clear .venv || { rm -rf .venv; exit 1; }

$(BIN)/uv: | $(BIN)/python
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock uv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/uv
	@echo "Installing into .venv."
	@$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/uv
	@echo "Installing into .venv, with the tools for development."
	@$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/installed
