# Each target does all its own set-up.
PYTHON ?= $(shell scripts/need python)
BIN := .venv/bin
PYTHON := $(PYTHON)
export PYTHON

.PHONY: demo install test test-fast check bench ffmpeg browser

demo: install
	@$(BIN)/earmark demo

install: .venv/installed ffmpeg

test: install browser .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

test-fast: install .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

check: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install .venv/installed-bench
	$(BIN)/python benchmarks/run.py $(ONLY)

ffmpeg browser:
	@scripts/need $@

.venv/installed: requirements.txt pyproject.toml
	@scripts/need venv
	@echo "Installing earmark and its Python packages into .venv. This takes a few minutes."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --requirement requirements.txt --editable .
	@touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	@echo "Installing the tools for tests and checks into .venv."
	@$(BIN)/pip install --quiet --constraint requirements.txt --requirement requirements-dev.txt
	@touch $@

.venv/installed-bench: requirements-bench.txt .venv/installed
	@echo "Installing lhotse, to compare with, into .venv."
	@$(BIN)/pip install --quiet --constraint requirements.txt --requirement requirements-bench.txt
	@touch $@
