PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench soak fuzz sample deb deb-trial

demo: .venv/.installed
	$(BIN)/nbmilter demo

test: lint
	$(BIN)/pytest -q -n 3 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# INDEX is a TREC-style index of labelled mail: a line for each message, `spam PATH` or `ham PATH`.
bench: .venv/.installed-dev
	$(BIN)/python -m tests.benchmarks.speed $(INDEX)

soak: .venv/.installed-dev
	$(BIN)/python -m tests.soak.run

fuzz: .venv/.installed-dev
	$(BIN)/pip install -q atheris
	$(BIN)/python -m tests.fuzz.run

deb:
	packaging/build-deb.sh

# Needs root. WORK is a directory for Debian roots, and OLD a checkout of release 0.1.0.
deb-trial:
	tests/package/trial.sh "$(WORK)" dist/nbmilter_*.deb "$(OLD)"

sample: .venv/.installed
	$(BIN)/python -m nbmilter.config.sample > config/nbmilter.yaml

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
