PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test benchmark-setup

setup: .venv/installed

# A new Python needs an empty environment.
.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml .venv/pyvenv.cfg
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
