PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test benchmark-setup

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@

demo: setup
	$(BIN)/geoformer demo

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

benchmark-setup: setup
	$(BIN)/pip install --quiet --editable ".[benchmark]"
