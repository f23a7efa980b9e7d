# Both commands set up .venv on first use, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test scatter

demo: .venv/installed
	@$(BIN)/wordgraph generate

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

# torch-scatter has no wheels, and compiles against the PyTorch that is installed.
scatter: .venv/installed
	$(INSTALL) ninja setuptools wheel
	PATH="$(CURDIR)/$(BIN):$$PATH" CFLAGS=-g0 CXXFLAGS=-g0 $(INSTALL) --no-build-isolation torch-scatter

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable ".[dev]"
	touch $@
