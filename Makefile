PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test e2e bench fuzz lint format install constraints clean

demo: install ## Run the service with a sample agent
	$(BIN)/tracescore demo

test: install ## Run the tests that need no other system
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

e2e: install ## Run tests/e2e/$(SUITE), or every suite, against the real systems
	$(BIN)/pytest -v tests/e2e/$(SUITE) $(ARGS)

bench: install ## Measure against the targets; ONLY=name runs one benchmark, such as soak
	$(BIN)/python benchmarks/run.py $(ONLY) $(ARGS)

fuzz: install ## Run the fuzzers
	$(BIN)/python fuzz/run.py $(ARGS)

lint: install ## Run Ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .

install: $(BIN)/tracescore

constraints: ## Pin what is installed in the virtual environment
	$(BIN)/pip freeze --exclude-editable > constraints.txt

clean:
	rm -rf $(VENV) build *.egg-info

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(BIN)/tracescore: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
