# `make demo` and `make test` set themselves up. PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# For `make image`. BUILDER may also be podman or buildah.
BUILDER ?= docker
IMAGE ?= runlore:$(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' runlore/__init__.py)

.PHONY: demo test lint format rig lab lab-down lab-test eval bench faults image image-demo docs schema pins clean

demo: $(VENV)/.run
	@$(BIN)/runlore demo

# Without cached bytecode, every process that a test starts would compile the source again.
test: $(VENV)/.dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 3 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

# The real servers that some tests need; see docs/project/development.md.
rig:
	bash tests/support/rig/install.sh

# A live cluster to break; see docs/project/lab.md. CLUSTER may name one, as kind/NAME or k3d/NAME.
lab: $(VENV)/.run rig
	$(BIN)/python -m lab up --cluster '$(CLUSTER)'

lab-down: $(VENV)/.run
	$(BIN)/python -m lab down

lab-test: $(VENV)/.dev rig
	CLUSTER='$(CLUSTER)' $(BIN)/pytest lab/tests --verbose

# It allows the misses that docs/project/measurements.md reports, and no more.
eval: $(VENV)/.run
	$(BIN)/runlore eval benchmarks/scenarios/lab --allow-misses 4
	$(BIN)/runlore eval benchmarks/scenarios/blind --allow-misses 2
	$(BIN)/runlore eval benchmarks/scenarios/unseen --allow-misses 2
	$(BIN)/runlore eval benchmarks/scenarios/development --allow-misses 1
	$(BIN)/runlore eval benchmarks/scenarios/held_out --allow-misses 3

# Needs `make rig`. ROWS names some rows, as in `make bench ROWS=recall`.
bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks.speed $(ROWS)

# The long fault tests; see docs/project/measurements.md. RUNLORE_SEED varies them.
faults: $(VENV)/.dev
	RUNLORE_LONG=1 $(BIN)/pytest tests/faults --capture=no
	$(BIN)/python -m tests.faults.patterns

image:
	$(BUILDER) build $(BUILD_FLAGS) $(if $(BASE),--build-arg BASE=$(BASE)) --tag $(IMAGE) .

# Runs the demo in the image as the chart runs it: not as root, and with a read-only root.
image-demo:
	bash deploy/image/demo.sh $(BUILDER) $(IMAGE)

# After a change to a command's help or to the config models.
docs: $(VENV)/.run
	$(BIN)/python docs/reference/generate.py

# After a change to the config models or to the chart's values.yaml.
schema: $(VENV)/.run
	$(BIN)/python deploy/helm/schema.py

# After a change to the dependencies. It takes the newest versions that fit.
pins: $(VENV)/.run
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv export --quiet --upgrade --no-header --no-emit-project --all-extras --no-extra dev \
		--output-file deploy/image/requirements.txt

clean:
	rm -rf $(VENV) build dist .hypothesis .*_cache

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("RunLore needs Python 3.11 or later; set PYTHON")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/python
	@echo "Installing RunLore into $(VENV). This happens once."
	@$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/.run
