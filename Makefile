PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet -c constraints.txt

EXTRAS := dev,transformers,presidio,ray
PYTEST_FLAGS ?= -n 2 --dist loadfile --no-loadscope-reorder
LOWEST_PYTHON ?= python3.10
LOWEST ?= .venv-lowest

# The tests start Python many times, and each start would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-lowest lint examples

demo: .venv/.base
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m spacy project run all

test: .venv/.dev
	$(BIN)/python -m pytest $(PYTEST_FLAGS)

test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/python -m pytest $(PYTEST_FLAGS)

examples: .venv/.dev
	$(BIN)/python -m scripts.examples

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: setup.cfg constraints.txt | $(BIN)/python
	$(PIP_INSTALL) -e .
	touch $@

.venv/.dev: setup.cfg constraints.txt | $(BIN)/python
	$(PIP_INSTALL) -e ".[$(EXTRAS)]"
	touch $@ .venv/.base

$(LOWEST)/bin/python:
	$(LOWEST_PYTHON) -m venv $(LOWEST)

# Each `name>=version` of setup.cfg is installed as `name==version`. pip would take many minutes to
# find versions of the rest that go with those.
$(LOWEST)/.installed: setup.cfg | $(LOWEST)/bin/python
	sed -nE 's/^ +([a-z0-9-]+)(\[.*\])?>=([0-9.]+).*/\1==\3/p' setup.cfg >$(LOWEST)/pins.txt
	$(LOWEST)/bin/python -m pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet -p $(LOWEST) -c $(LOWEST)/pins.txt -e ".[$(EXTRAS)]"
	touch $@
