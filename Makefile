PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint docs

demo: .venv/ready
	$(BIN)/python -m demo

test: .venv/ready clients
	$(BIN)/pytest -n 3 -q

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
