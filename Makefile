PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
CODE := $(wildcard core exporter gate receiver scorers tracescore)

# The editable install links files one by one, so it is redone whenever the list of files changes.
LINKED := $(VENV)/.linked-$(shell find $(CODE) -type f ! -name '*.pyc' | sort | cksum | cut -d' ' -f1)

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
	$(BIN)/python -P fuzz/run.py $(ARGS)

lint: install ## Run Ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd build/__editable__.* && $(CURDIR)/$(BIN)/mypy --config-file $(CURDIR)/pyproject.toml --cache-dir $(CURDIR)/.mypy_cache -p tracescore
	cd build/__editable__.* && $(CURDIR)/$(BIN)/lint-imports --no-cache $(CURDIR)/pyproject.toml

format: install
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .

install: $(LINKED)

constraints: ## Pin what is installed in the virtual environment
	$(BIN)/pip freeze --exclude-editable > constraints.txt

clean:
	rm -rf $(VENV) build *.egg-info

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(LINKED): pyproject.toml constraints.txt | $(BIN)/pip
	rm -rf $(VENV)/.linked-* build/__editable__.* *.egg-info
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]' --config-settings editable_mode=strict
	$(BIN)/python -m compileall -q build/__editable__.*
	touch $@
