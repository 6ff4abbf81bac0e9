PYTHON ?= $(shell for p in python3.12 python3.11 python3; do \
	$$p -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 13))' 2>/dev/null \
	&& echo $$p && break; done)
BIN := .venv/bin

.PHONY: demo test wheel-check peers

demo: .venv/installed
	$(BIN)/carclust run --demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile

# Build the wheel, install it in an environment of its own, and run the demo outside the checkout.
wheel-check: .venv/installed-dev
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT \
	&& $(BIN)/python -m build --outdir "$$scratch" >/dev/null \
	&& $(BIN)/python -m venv "$$scratch/env" && cd "$$scratch" \
	&& env/bin/pip install --quiet carclust-*.whl \
	&& env/bin/carclust run --demo && test "$$(wc -l < carclust-demo/labels.csv)" -eq 206

# The libraries that the benchmarks compare with.
peers:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet -r benchmarks/peers.txt

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo "carclust needs Python 3.11 or 3.12: make PYTHON=..."; exit 1; }
	$(PYTHON) -m venv .venv

# pip compiles no bytecode for an editable install, and a job that cannot write it starts slowly.
.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	$(BIN)/python -m compileall -q carclust
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e '.[dev]'
	$(BIN)/python -m compileall -q carclust
	touch $@ .venv/installed
