PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test soak lint

demo: .venv/installed
	$(BIN)/ladle train recipe=classifier/digits

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

soak: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m tests.soak

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	@echo "Installing Ladle into .venv. The first time takes a few minutes: PyTorch is large."
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	@touch $@ .venv/installed
