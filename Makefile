# Each target makes the virtual environment itself, with the extras that it needs.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The public data sets of docs/benchmarks.md.
DATA ?= $(or $(FOVEAL_DATA),../shared/data)
BENCHMARKS := recognition recognition_stream patterns unknown scan latency tree_hnsw tree_parts \
	tree_evaluate patterns_photos folders driving driving_laps routes routes_latency scale

.PHONY: demo test check test-web test-deep test-robots test-cluster soak bench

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

# Donkeycar and ROS pin their own libraries, so each gets an environment beside the daemon's.
# The ROS tests publish velocity commands, so they run where no robot can hear them.
ROBOTS = FOVEAL_PYTHON=$(abspath $(BIN))/python PYTHONPATH=$(CURDIR)/client
test-robots: $(VENV)/.with-test $(VENV)-donkeycar/.ready $(VENV)-ros/.ready
	$(ROBOTS) $(VENV)-donkeycar/bin/pytest -q tests/robots/test_donkeycar.py
	$(ROBOTS) ROS_LOG_DIR=$(VENV)-ros/log unshare --map-root-user --net \
		sh -c 'ip link set lo up && $(VENV)-ros/bin/pytest -q tests/robots/test_ros2.py'

# Starts Ray in a network namespace of its own.
test-cluster: $(VENV)/.with-test $(VENV)/.with-cluster
	tests/cluster/isolated.sh $(BIN)/pytest -q tests/cluster

soak: $(VENV)/.with-test
	$(BIN)/python -m benchmarks.soak

bench: $(BENCHMARKS:%=bench-%)

bench-%: $(VENV)/.with-bench
	$(BIN)/python -m benchmarks.$* '$(DATA)'

bench-tree_encoder bench-driving_limits: $(VENV)/.with-deep
bench-interfaces: $(VENV)/.with-test-web

bench-cluster: $(VENV)/.with-bench $(VENV)/.with-cluster
	tests/cluster/isolated.sh $(BIN)/python -m benchmarks.cluster '$(DATA)'

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)-%/.ready: tests/robots/%.txt
	$(PYTHON) -m venv $(VENV)-$*
	$(VENV)-$*/bin/pip install --quiet --requirement $<
	touch $@

.PRECIOUS: $(VENV)/.with-%
$(VENV)/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
