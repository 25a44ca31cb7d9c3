PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo browser test lint pytest faults benchmark-setup

setup: .venv/installed

# A new Python needs an empty environment.
.venv/pyvenv.cfg: .python-version
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable ".[test]"
	touch $@

demo: setup
	$(BIN)/geoformer demo

# The page's tests need Chromium, and are skipped where it cannot be had.
browser:
	@command -v chromium >/dev/null || (apt-get -qq update && apt-get -qq install -y --no-install-recommends chromium) \
		>/dev/null 2>&1 || echo "Install Chromium to test the map page too."

# Side by side, as installing and the type check each keep only one core busy.
test:
	$(MAKE) -j2 setup browser
	$(MAKE) -j2 --output-sync lint pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

faults: setup
	GEOFORMER_FAULTS=310 OMP_NUM_THREADS=1 $(BIN)/pytest tests/faults

benchmark-setup: setup
	$(BIN)/pip install --quiet --editable ".[benchmark]"
