PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet -c constraints.txt

.PHONY: demo test lint examples

demo: .venv/.base
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m spacy project run all

test: .venv/.dev
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

examples: .venv/.dev
	$(BIN)/python -m scripts.examples

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: setup.cfg constraints.txt | $(BIN)/python
	$(PIP_INSTALL) -e .
	touch $@

.venv/.dev: setup.cfg constraints.txt | $(BIN)/python
	$(PIP_INSTALL) -e ".[dev,transformers,presidio,ray]"
	touch $@ .venv/.base
