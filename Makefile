PYTHON ?= python3
BIN := .venv/bin

DATA ?= data

.PHONY: demo test test-slow soak gpu-check lint bench reproduce

demo: .venv/installed
	$(BIN)/ladle train recipe=classifier/digits

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses=2 --dist=worksteal -m "not slow"

test-slow: .venv/installed-dev
	$(BIN)/pytest --numprocesses=2 --dist=worksteal -m slow

soak: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.soak

gpu-check: .venv/installed-dev
	$(BIN)/python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'PyTorch finds no NVIDIA GPU.')"
	$(BIN)/pytest --numprocesses=4 -m gpu
	$(BIN)/python benchmarks/gpu_check.py

reproduce: .venv/installed
	$(BIN)/python benchmarks/reproduce.py "$(DATA)"

bench: .venv/installed-dev .venv/peers/installed
	$(BIN)/python benchmarks/bench.py "$(DATA)" .venv/peers/bin/python

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/peers/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install --quiet --requirement $<
	@touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	@echo "Installing Ladle into .venv. The first time takes a few minutes: PyTorch is large."
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	@touch $@ .venv/installed
