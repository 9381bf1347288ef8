PYTHON ?= python3
BIN := .venv/bin
# A command to run tests and the demo under, such as a network sandbox.
RUN ?=
# How many tests run side by side.
JOBS ?= 2

.PHONY: install demo test test-cluster lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -c 'from bladeray.models import backbone as b; b.backbone_file(b.DINOV2); b.backbone_file(b.MOBILENET)'
	touch $@

demo: install
	$(RUN) $(BIN)/bladeray demo

test: install
	$(RUN) $(BIN)/pytest -m 'not cluster' -n $(JOBS) --dist loadgroup --no-loadscope-reorder

test-cluster: install
	$(RUN) $(BIN)/pytest -m cluster

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
