PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST ?= .venv-oldest

.PHONY: demo test test-oldest lint docs bench clean

# make demo DATA=path/to/ml-100k uses MovieLens in place of generated data.
demo: $(VENV)/.installed-plot
	$(BIN)/sklearn-recsys demo $(if $(DATA),"$(DATA)")
	$(BIN)/python examples/backtest_report.py build/report.html

# Without the variable, scikit-learn skips one of its estimator checks.
TEST_ENV := SCIPY_ARRAY_API=1
# Without bytecode, every process that a test starts would compile the package again.
TEST_ENV += PYTHONDONTWRITEBYTECODE=
# The threads of BLAS and OpenMP spin while they wait, on the core that the other worker needs.
# The package's own threads are not limited.
TEST_ENV += OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive
# The files are dealt in the order that conftest.py gives.
PARALLEL := -n 2 --dist loadfile --no-loadscope-reorder

test: $(VENV)/.installed-test
	$(TEST_ENV) $(BIN)/pytest $(PARALLEL)

# Two versions of numba would overwrite each other's cache.
test-oldest: $(OLDEST)/.installed-lowest
	$(TEST_ENV) NUMBA_CACHE_DIR=$(abspath $(OLDEST))/numba \
		$(OLDEST)/bin/pytest $(or $(ARGS),$(PARALLEL))

lint: $(VENV)/.installed-test $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Any warning fails the build.
docs: $(VENV)/.installed-docs
	rm -rf site
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env -d build/doctrees docs site

# The two variables would hold the peers to an older, slower BLAS kernel. cmfrec has no wheels and
# takes minutes to compile, and the embeddings download a model, so a quick run goes without both.
FULL_BENCH := $(VENV)/.installed-cmfrec $(VENV)/.installed-embeddings
bench: $(VENV)/.installed-bench $(if $(filter --quick,$(ARGS)),,$(FULL_BENCH))
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

clean:
	rm -rf $(VENV) $(OLDEST) build dist site docs/api *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$*]"
	touch $@

# pip cannot pick the lowest versions that pyproject.toml allows, and uv can.
$(OLDEST)/.installed-lowest: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python -m pip install --quiet uv
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST)/bin/python --resolution lowest-direct -e ".[test]"
	touch $@
