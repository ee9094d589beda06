# Each target sets up what it needs in $(VENV). PYTHON may be any Python from 3.11 to 3.13.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test test-windows lint bench packages compiled

demo: compiled
	$(BIN)/mreps demo --out build/demo --overwrite

test: $(VENV)/.test compiled
	Testing/system-packages.sh
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

# The file, command and worker tests, in Windows' Python under Wine; not those whose time goes into arithmetic.
ON_WINDOWS = Testing/io Testing/cli Testing/base Testing/workflows Testing/user_reports/test_running.py \
	-k "two_updates or not (test_train or test_scores or test_radiotherapy_page or test_samples \
	or test_rtstruct_export or remembers_a_union or real_cone_beam or test_course or test_check.py or test_warp_days \
	or test_group_study or a_real_cone_beam_day or test_share.py)"
test-windows: build/windows/.ready
	Testing/windows.sh -m pytest -p no:cacheprovider -n 2 --dist loadfile $(or $(ARGS),$(ON_WINDOWS))

build/windows/.ready: pyproject.toml Testing/windows.sh | $(BIN)/python
	PYTHON=$(BIN)/python Testing/windows.sh --set-up
	touch $@

lint: $(VENV)/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# ARGS names single rows: make bench ARGS="fit edit". The peers are run on ../shared, if it is there.
bench: $(VENV)/.test $(if $(wildcard ../shared/tools/baselines.py),$(VENV)/.peers) compiled
	Testing/system-packages.sh
	$(BIN)/python -m benchmarks $(ARGS)

packages: $(VENV)/.base
	Testing/installs.sh $(BIN)/python

# Where Python is told not to cache bytecode, every process would otherwise compile mreps again.
compiled: $(VENV)/.base
	@$(BIN)/python -m compileall -q src

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mreps needs Python 3.11 to 3.13. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.test $(VENV)/.peers: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	touch $@ $(VENV)/.base
