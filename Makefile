PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-agents lint docs hooks clean

demo: .venv/installed
	$(BIN)/turnclock report sample_sessions/history
	$(BIN)/turnclock report sample_sessions/bakery.jsonl

# With loadgroup, one worker runs all the tests of a browser, and so starts it only once.
# Many tests start turnclock as a process, which is much slower without compiled modules.
test: .venv/installed-dev
	$(BIN)/python -m compileall -q turnclock turnclock/analyzer/ turnclock/live/
	$(BIN)/pytest -n 3 --dist loadgroup

# The agents run in a network namespace that has only loopback, and see none of your variables.
test-agents: .venv/installed-dev
	$(BIN)/python -m tests.external.agents
	unshare --net --map-root-user sh -c 'ip link set lo up && exec "$$@"' sh \
		env -i PATH="$$PATH" LANG=C.UTF-8 $(BIN)/pytest -m external -rP tests/external/test_agents.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npx --yes @biomejs/biome@2.6.12 check --error-on-warnings
	$(BIN)/python docs/cli_reference.py | diff docs/cli.md - || { echo "Run make docs."; exit 1; }

docs: .venv/installed
	$(BIN)/python docs/cli_reference.py >docs/cli.md

hooks: .venv/installed-dev
	$(BIN)/pre-commit install

clean:
	rm -rf .venv dist .mypy_cache .pytest_cache .ruff_cache

$(BIN)/pip:
	$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "turnclock needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ .venv/installed
