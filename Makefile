PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# On the newest Python, scikit-image would otherwise be compiled from its source.
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --only-binary scikit-image --editable

.PHONY: demo test check requirements

demo: $(VENV)/.product
	$(BIN)/sparsight demo $(ARGS)

test: $(VENV)/.everything
	$(BIN)/pytest -n auto --maxprocesses 8 $(ARGS)

check: $(VENV)/.everything .typing
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/lint-imports --no-cache

# Pins deploy/ to the versions that were tested.
requirements: $(VENV)/.everything
	$(BIN)/pip freeze --exclude-editable | $(BIN)/uv pip compile pyproject.toml --extra s3 --extra deep \
		--constraints - --no-header --no-annotate --quiet > deploy/requirements.txt

.typing:
	mkdir -p $@/sparsight
	ln -s ../../api ../../models ../../workers $@/sparsight

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(VENV)/.everything: pyproject.toml | $(BIN)/pip
	$(INSTALL) ".[dev,cell,deep,s3]"
	touch $@ $(VENV)/.product
