# Each target makes the virtual environment itself, with the extras that it needs.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
DATA ?= $(FOVEAL_DATA)

.PHONY: demo test check bench

demo: $(VENV)/.with-demo
	$(BIN)/foveal demo

test: $(VENV)/.with-test
	$(BIN)/pytest -q -n 2

# Downloads facebook/dinov2-small. To avoid a CUDA build, install a CPU build of torch first.
.PHONY: test-deep
test-deep: $(VENV)/.with-test $(VENV)/.with-deep
	$(BIN)/pytest -q tests/deep

check: $(VENV)/.with-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/.with-%
$(VENV)/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
