PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable
# Importing once compiles the libraries' bytecode, which each test worker would otherwise do.
IMPORT := PYTHONDONTWRITEBYTECODE= $(BIN)/python -c
CLIFF := cliff --agents q-learning,sarsa --gamma 1 --steps 100000 --set epsilon=0.1 --set alpha=0.1

.PHONY: demo test test-all lint pytest bench experiments

demo: .venv/installed
	@echo "A mango stall, written as plain code in examples/stall.py, and its exact best policy:"
	@$(BIN)/kancil solve examples/stall.py
	@echo; echo "The cliff. Both agents keep exploring, so SARSA learns a longer and safer route:"
	@$(BIN)/kancil compare $(CLIFF) --out runs/demo --overwrite
	@$(BIN)/kancil watch $(CLIFF) --gif runs/demo/learning.gif --overwrite
	@echo "Q-learning's greedy policy is the optimum. But see curves.png: SARSA earns more while it learns."

test: .venv/installed-dev
	$(MAKE) --no-print-directory --jobs 2 lint pytest

test-all:
	KANCIL_ALL_TESTS=1 $(MAKE) --no-print-directory test

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(IMPORT) "import kancil.viewer, kancil.evaluation.studies.plots, kancil.applicants.report, numba, ipykernel.kernelapp, nbclient"

# The large libraries install on the core that mypy leaves free.
pytest: .venv/installed-deep,cluster
	$(IMPORT) "import torch._dynamo, stable_baselines3, skops.io, distributed"
	$(BIN)/pytest --numprocesses auto --quiet

bench: .venv/installed-bench
	$(BIN)/python benchmarks/regenerate.py

experiments: .venv/installed-deep
	for script in experiments/*.py; do echo "== $$script"; $(BIN)/python $$script --overwrite || exit; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The demo takes whatever versions suit this Python. The constraints are for Python 3.11.
.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@
