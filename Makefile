PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint docs bench clean

# make demo DATA=path/to/ml-100k uses MovieLens in place of generated data.
demo: $(VENV)/.installed
	$(BIN)/sklearn-recsys demo $(if $(DATA),"$(DATA)")

# Without the variable, scikit-learn skips one of its estimator checks.
test: $(VENV)/.installed-test
	SCIPY_ARRAY_API=1 $(BIN)/pytest -n 2 --dist loadfile

lint: $(VENV)/.installed-test $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Any warning fails the build.
docs: $(VENV)/.installed-docs
	rm -rf site
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env -d build/doctrees docs site

# The two variables would hold the peers to an older, slower BLAS kernel.
bench: $(VENV)/.installed-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf $(VENV) build dist site docs/api *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$*]"
	touch $@
