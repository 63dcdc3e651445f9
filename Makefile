PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo run test lint bench install tmux lock

demo: $(READY)
	$(BIN)/threadwarden demo

run: $(READY)
	$(BIN)/threadwarden run

test: $(READY) tmux
	$(BIN)/pytest -q -n 3

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python benchmarks/pager.py
	$(BIN)/python benchmarks/verifier.py

install: $(READY)

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

# The tests that drive the Codex TUI need tmux. Without it they are skipped, except in CI.
tmux:
	@command -v tmux >/dev/null \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq -y tmux; } \
		|| echo "tmux is missing: install it to run the TUI tests too"

# Needs uv.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock
