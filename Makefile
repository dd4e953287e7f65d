MAKEFLAGS += --no-print-directory
PYTHON ?= python3
NOTEBOOKS ?= $(wildcard chapters/*.ipynb solutions/*.ipynb)
BIN := .venv/bin
READY := .venv/.installed
PRINTED := _build/latex/incidental-parameter-problem
CHECK_PYTHON := import sys; sys.version_info >= (3, 11) or \
  sys.exit("This needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")

# Sphinx warns only as it reads a page. After a failure, forget what it read, so that it warns again.
build = $(BIN)/jupyter-book build . --builder $(1) --quiet --warningiserror --keep-going \
  || { rm -rf _build/.doctrees; false; }

.PHONY: book site pdf typeset lab refresh studies links lint test bench

book: $(READY)
	@if command -v latexmk >/dev/null && command -v xelatex >/dev/null; then \
	  $(MAKE) typeset || { rm -f $(PRINTED).pdf; echo "The site will have no PDF: see $(PRINTED).log"; }; \
	fi
	@$(MAKE) site

site: $(READY)
	$(call build,html)
	@echo "Open file://$(CURDIR)/_build/html/index.html"

pdf: typeset
	! grep -A1 -e Overfull -e 'Warning: Hyper reference' $(PRINTED).log
	$(BIN)/pytest --quiet -m typesets tests/book/test_printing.py
	@echo "Open $(CURDIR)/$(PRINTED).pdf"

typeset: $(READY)
	$(call build,latex)
	$(MAKE) -C _build/latex LATEXMKOPTS="-quiet -halt-on-error"

lab: $(READY)
	$(BIN)/jupyter lab chapters/index.ipynb --ServerApp.root_dir=.

refresh: $(READY)
	$(BIN)/python -m incidental.book.refresh $(NOTEBOOKS)

studies: $(READY)
	cd chapters && ../$(BIN)/python -m studies $(STUDIES)

links: $(READY)
	$(BIN)/python -m incidental.book.repository

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests start about a hundred Pythons, which should not each compile the library.
test: lint
	$(BIN)/python -m compileall -q src
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4

bench: $(READY)
	$(BIN)/pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/python -m venv .venv/pydynpd
	.venv/pydynpd/bin/pip install --quiet -r benchmarks/requirements-pydynpd.txt
	$(BIN)/python -m venv .venv/pytwoway
	.venv/pytwoway/bin/pip install --quiet -r benchmarks/requirements-pytwoway.txt
	$(BIN)/python benchmarks/run.py

$(READY): pyproject.toml requirements.txt
	@$(BIN)/python -c '$(CHECK_PYTHON)' 2>/dev/null || \
	  { $(PYTHON) -c '$(CHECK_PYTHON)' && $(PYTHON) -m venv --clear .venv; }
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements.txt -e ".[dev]"
	touch $@
