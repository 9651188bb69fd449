# Each target sets up .venv by itself. Pass overrides with: make train ARGS="model=conv seed=1"
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable

.PHONY: train test test-oldest lint bench

train: .venv/.installed
	$(BIN)/python scripts/train.py $(ARGS)

test: .venv/.installed
	$(BIN)/python -m pytest -n 2 $(ARGS)

# Each lower bound in pyproject.toml, as an exact version.
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	grep -oE '[a-z-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > .venv-oldest/oldest.txt
	.venv-oldest/bin/python -m pip install --constraint .venv-oldest/oldest.txt --editable ".[test]"
	.venv-oldest/bin/python -m pytest -n 2 $(ARGS)

lint: .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes @biomejs/biome@2.6.12 ci  # the report page's scripts and styles; it needs Node.js

# These peers ask for packages that the benchmark can do without, or for older ones than ours.
bench: .venv/.installed-bench
	$(BIN)/python -m pip install --quiet --no-deps gymnax==1.1.0 evosax==0.3.2 slimevolleygym==0.1.0 gym==0.26.2 \
		kheperax==0.2.0 qdax==0.5.0
	$(BIN)/python -m benchmarks.speed $(ARGS)

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) ".[test]"
# The peer for Snake. It asks for pygame, which would overwrite pygame-ce.
	$(BIN)/python -m pip install --no-deps neurosnake==0.1.1
	touch $@

.venv/.installed-%: .venv/.installed
	$(INSTALL) ".[$*]"
	touch $@
