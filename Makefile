# Needs Python 3.11 or later. Everything is installed into .venv, and root is not needed.
PYTHON ?= python3
BIN := .venv/bin
# uv trusts only its own list of certificate authorities unless told otherwise.
UV := UV_SYSTEM_CERTS=true $(BIN)/uv

# Without cached bytecode, each start of farm takes four times as long.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install test lint lab accelerator fleet bench requirements

demo: install
	$(BIN)/farm submit jobs/smollm.yaml

install: .venv/.installed

test: lint
	-$(BIN)/farm lab --setup
	$(BIN)/pytest -n 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lab: install
	$(BIN)/farm lab --accelerator

accelerator: install
	$(BIN)/farm lab --accelerator -- farm submit jobs/accelerator.yaml

fleet: install
	$(BIN)/farm lab --fleet --own-devices

bench: .venv/.installed-dev
	$(BIN)/python -m bench $(ARGS)

requirements: $(BIN)/uv
	$(UV) pip compile -q pyproject.toml --extra fleet --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate -o requirements.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "farm needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q uv

.venv/.installed: $(BIN)/uv pyproject.toml requirements.txt
	$(UV) pip install -q --compile-bytecode -p .venv -c requirements.txt -e '.[fleet]'
	$(BIN)/python -m compileall -q farm workers
	touch $@

.venv/.installed-dev: .venv/.installed
	$(UV) pip install -q --compile-bytecode -p .venv -c requirements.txt -e '.[fleet,dev]'
	touch $@
