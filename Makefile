# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install
AGENTS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 opencode-ai@1.19.5

.PHONY: demo test test-agents lint

demo: .venv/.base
	$(BIN)/python examples/quickstart.py

# Many tests start a process, which must not have to compile the package again.
test: .venv/.dev
	$(BIN)/python -m compileall -q src benchmarks
	$(BIN)/pytest --numprocesses auto --dist worksteal

# The real coding agents, with no network but loopback. Needs Linux and npm.
test-agents: .venv/.dev .venv/.agents
	$(BIN)/backstory --db :memory: search "fetch the embedding model first"
	BACKSTORY_TEST_AGENTS=$(CURDIR)/.venv/agents/node_modules/.bin unshare --map-root-user --net \
		sh -c 'ip link set lo up && $(BIN)/pytest tests/agents/test_real_clients.py'

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(INSTALL) --quiet --editable .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(INSTALL) --quiet --editable '.[dev]'
	@touch $@

.venv/.agents: Makefile | $(BIN)/python
	npm install --silent --prefix .venv/agents $(AGENTS)
	@touch $@
