PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test check

demo: $(VENV)/.product
	$(BIN)/sparsight demo $(ARGS)

test: $(VENV)/.everything
	$(BIN)/pytest -n auto --maxprocesses 8 $(ARGS)

check: $(VENV)/.everything
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports --no-cache

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.everything: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[dev,deep,s3]"
	touch $@ $(VENV)/.product
