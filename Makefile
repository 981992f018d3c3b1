PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable

.PHONY: demo test lint bytecode bench experiments

demo: .venv/installed
	$(BIN)/kancil solve classic --gamma 1
	$(BIN)/kancil compare classic --env-arg slip=0.1 --agents q-learning,sarsa --seeds 30 --steps 20000 --out runs/demo --overwrite
	$(BIN)/kancil watch classic --steps 12000 --gif runs/demo/learning.gif --overwrite

test: .venv/installed-dev,deep,cluster
	$(MAKE) --no-print-directory --jobs 2 lint bytecode
	$(BIN)/pytest --numprocesses auto --quiet

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Compiles the libraries' bytecode on the core that mypy leaves free, and not again in each worker.
bytecode:
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -c "import torch._dynamo, stable_baselines3, skops.io, distributed"
	-PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --collect-only > /dev/null

bench: .venv/installed-bench
	$(BIN)/python benchmarks/regenerate.py

experiments: .venv/installed-deep
	for script in experiments/*.py; do echo "== $$script"; $(BIN)/python $$script --overwrite || exit; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@
