# Each target makes the virtual environment itself, with the extras that it needs.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The public data sets of docs/benchmarks.md.
DATA ?= $(or $(FOVEAL_DATA),../shared/data)
BENCHMARKS := recognition patterns tree latency folders

.PHONY: demo test check test-web test-deep test-cluster soak bench

demo: $(VENV)/.with-demo
	$(BIN)/foveal demo

test: $(VENV)/.with-test
	$(BIN)/pytest -q -n 2

check: $(VENV)/.with-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Needs chromium, node and npm on the PATH.
test-web: $(VENV)/.with-test $(VENV)/.with-test-web
	$(BIN)/pytest -q tests/web

# Downloads facebook/dinov2-small. To avoid a CUDA build, install a CPU build of torch first.
test-deep: $(VENV)/.with-test $(VENV)/.with-deep
	$(BIN)/pytest -q tests/deep

# Starts Ray in a network namespace of its own.
test-cluster: $(VENV)/.with-test $(VENV)/.with-cluster
	tests/cluster/isolated.sh $(BIN)/pytest -q tests/cluster

soak: $(VENV)/.with-test
	$(BIN)/python -m benchmarks.soak

bench: $(BENCHMARKS:%=bench-%)

bench-%: $(VENV)/.with-bench
	$(BIN)/python -m benchmarks.$* '$(DATA)'

bench-cluster: $(VENV)/.with-bench $(VENV)/.with-cluster
	tests/cluster/isolated.sh $(BIN)/python -m benchmarks.cluster '$(DATA)'

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/.with-%
$(VENV)/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
