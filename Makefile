PYTHON ?= python3
BIN = .venv/bin

.PHONY: bench clients demo test lint docs

demo: .venv/installed
	@$(BIN)/python docs/demo.py $(if $(UI),--ui)

docs: .venv/installed
	$(BIN)/python docs/reference.py

test: .venv/ready clients
	$(BIN)/pytest -n 4 --dist worksteal -q

bench: .venv/ready
	$(BIN)/python -m benchmarks $(ONLY)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

clients:
	@if command -v npm >/dev/null; then $(MAKE) --no-print-directory .clients/package.json .clients/opencode2/package.json; \
	else echo "npm is not installed, so the tests that drive real agent clients will skip."; fi

.DELETE_ON_ERROR:
.clients/%.json: tests/support/%.json
	mkdir -p $(@D)
	cp $< $@
	cd $(@D) && npm install --no-package-lock --no-audit --no-fund
