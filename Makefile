PYTHON ?= python3
BIN := .venv/bin
# Ray would lower its workers' priority, and the other test process would starve them.
PYTEST := OMP_NUM_THREADS=1 RAY_worker_niceness=0 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder
# Tests start many processes, and without cached bytecode each would compile torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run demo test lint install install-dev

run: .venv/.run
	$(BIN)/graft run $(or $(ARGS),--limit 6 --out runs/first)

demo: .venv/.run
	$(BIN)/graft demo $(ARGS)

test: lint
	$(PYTEST) $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: .venv/.run

install-dev: .venv/.dev

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -c constraints.txt -e '.[dev,ray,lens,nnsight,notebooks]'
	# Only its reward functions are used, and its wheel has a top-level tests package.
	$(BIN)/pip install --quiet --no-compile --no-deps --upgrade --target .venv/verl verl==0.9.1
	touch $@ .venv/.run
