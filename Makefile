# Each target sets up what it needs: $(VENV) with $(PYTHON) and the newest libraries, and for the panels
# build/slicer, with Slicer's own Python 3.12 and libraries.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip --quiet --disable-pip-version-check
PYTEST = -m pytest -n auto --maxprocesses 4 --dist loadfile
SLICER = build/slicer
export CONDA := $(firstword $(shell for name in micromamba mamba conda; do command -v $$name || true; done))

.PHONY: demo test test-engine test-panels test-windows lint bench figures packages compiled

demo: compiled
	$(BIN)/mreps demo --out build/demo --overwrite

test: test-engine $(if $(CONDA),test-panels)
	$(if $(CONDA),,@echo "The panels were not tested: they need Slicer's Python. Install micromamba.")

test-engine: $(VENV)/.test compiled
	Testing/system-packages.sh
	$(BIN)/python $(PYTEST) $(or $(ARGS),--ignore Testing/panels)

test-panels: $(SLICER)/.ready
	Testing/system-packages.sh
	$(SLICER)/bin/python -m compileall -q src
	$(SLICER)/bin/python $(PYTEST) $(or $(PANELS),Testing/panels)

$(SLICER)/.ready: pyproject.toml | $(BIN)/python
	$(or $(CONDA),$(error Slicer's Python comes from conda-forge. Install micromamba)) \
		create --quiet --yes --prefix $(CURDIR)/$(SLICER) --override-channels --channel conda-forge python=3.12 >/dev/null
	$(PIP) --python $(SLICER)/bin/python install --editable '.[dask]' --group test --group slicer --group host
	touch $@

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

# Types are checked against Slicer's Python and libraries, the oldest that are allowed.
lint: $(VENV)/.lint $(SLICER)/.ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --python-executable $(SLICER)/bin/python --python-version 3.12

# ARGS names parts: make bench ARGS="fit edit", make figures ARGS="populations speed". ARGS=--help lists them.
PEERS = $(if $(wildcard ../shared/tools/baselines.py),$(VENV)/.peers build/unet/.ready)
bench: $(VENV)/.test $(SLICER)/.ready $(PEERS) compiled
	Testing/system-packages.sh
	$(BIN)/python -m benchmarks $(ARGS)

figures: $(VENV)/.test $(SLICER)/.ready $(PEERS) compiled
	Testing/system-packages.sh
	$(BIN)/python -m benchmarks.figures $(ARGS)

build/unet/.ready:
	$(CONDA) create --quiet --yes --prefix $(CURDIR)/build/unet --override-channels --channel conda-forge \
		pytorch-cpu scipy simpleitk >/dev/null
	touch $@

packages: $(VENV)/.base
	Testing/installs.sh $(BIN)/python

# Where Python is told not to cache bytecode, every process would otherwise compile mreps again.
compiled: $(VENV)/.base
	@$(BIN)/python -m compileall -q src

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 12) and "mreps needs Python 3.12 or later. Name one: make PYTHON=python3.15")'
	$(PYTHON) -m venv --upgrade-deps $(VENV) >/dev/null

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(PIP) install --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.peers: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(PIP) install --editable '.[dask]' --group $*
	touch $@ $(VENV)/.base
