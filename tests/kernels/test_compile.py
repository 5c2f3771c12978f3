"""The kernels compile on any machine."""

import errno
import gc
import os
import pickle
import subprocess
import sys
from contextlib import nullcontext
from types import FunctionType
from unittest.mock import Mock

import numba
import numpy as np
import pytest
from numba.core.event import install_recorder
from numpy.testing import assert_allclose

from sklearn_recsys import WALS
from sklearn_recsys._kernels import compile as compiling
from sklearn_recsys._kernels.helpers import _Part
from sklearn_recsys._kernels.sparse import count


def test_kernels_work_where_no_cache_can_be_written(monkeypatch):
    def refuse(*args, **options):
        raise OSError("read-only file system")

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    kernel, counts = (
        compiling._variant(count.__wrapped__, "read-only", count.targetoptions),
        np.zeros(2, np.int64),
    )
    kernel(np.int32([1, 1, 0]), counts)
    assert counts.tolist() == [1, 2]
    assert kernel.stats.cache_path is None


def test_a_generic_cpu_gives_the_same_model(small, tmp_path, pytestconfig):
    program = f"""
import numpy
from sklearn_recsys import WALS
from sklearn_recsys.datasets import make_interactions
X = make_interactions(120, 80, 2400, n_tastes=4, random_state=0).X
numpy.save({str(tmp_path / "scores.npy")!r}, WALS(k=20, random_state=0).fit(X).predict(X))
"""
    # Like the other kernels, these are compiled again only when their source or numba changes.
    cache = pytestconfig.rootpath / "build" / f"generic-numba-{numba.__version__}"
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(cache)}
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | generic)
    native = WALS(k=20, random_state=0).fit(small.X).predict(small.X)
    assert_allclose(np.load(tmp_path / "scores.npy"), native, atol=1e-3)


@pytest.mark.parametrize(
    ("step", "error"), [("save", OSError(errno.ENOSPC, "No space left")), ("load", EOFError())]
)
def test_kernels_work_when_the_cache_fails(monkeypatch, tmp_path, step, error):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(f"numba.core.caching.IndexDataCacheFile.{step}", failing := Mock())
    failing.side_effect = error
    counts = np.zeros(2, np.int64)
    with pytest.warns(UserWarning, match="cannot be repaired") if step == "load" else nullcontext():
        compiling.kernel(count.__wrapped__)(np.int32([1, 1, 0]), counts)
    assert failing.called
    assert counts.tolist() == [1, 2]


@pytest.mark.parametrize("content", [b"", b"garbage\n"])
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_file_is_written_afresh(monkeypatch, tmp_path, pattern, content):
    def compiles():
        counts = np.zeros(2, np.int64)
        with install_recorder("numba:compile") as events:
            compiling.kernel(count.__wrapped__)(np.int32([1, 1, 0]), counts)
        assert counts.tolist() == [1, 2]
        return bool(events.buffer)

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    assert compiles()
    next(tmp_path.rglob(pattern)).write_bytes(content)
    assert compiles()
    assert not compiles()


def test_two_kinds_of_cpu_have_cache_files_of_other_names(monkeypatch):
    own = compiling._variant(count.__wrapped__, "key", count.targetoptions).py_func.__qualname__
    codegen = compiling.cpu_target.target_context.codegen()
    triple, *_ = codegen.magic_tuple()
    monkeypatch.setattr(codegen, "magic_tuple", lambda: (triple, "other", "+avx512f"))
    assert (
        compiling._variant(count.__wrapped__, "key", count.targetoptions).py_func.__qualname__
        != own
    )


def test_compiling_leaves_the_garbage_collector_as_it_was(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    with pytest.raises(numba.TypingError):
        compiling.kernel(count.__wrapped__)("no array", 1)
    assert gc.isenabled()


def test_numba_still_has_the_steps_that_helpers_skip():
    skipped = [name for name, value in vars(_Part).items() if isinstance(value, FunctionType)]
    assert len(skipped) == 3
    assert all(hasattr(_Part.__base__, name) for name in skipped)


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(count)) is count
