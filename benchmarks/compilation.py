"""What compiling costs, and what other CPUs get from it."""

import os
import tempfile
import time
from unittest import mock

import numpy as np

from . import peers, training
from .harness import in_new_process, table

METHOD = """\
Each row is a new process that fits `WALS` on ML-1M at k = 64. "Compiling" is how much longer its
first fit takes than its later ones. numba's target is set with `NUMBA_CPU_NAME`; the generic one
has SSE2 only. BLAS and the peers are the same in every row. `irspack`'s wheel has no AVX-512, so
the AVX2 row is the nearest to equal instructions. The last column is the largest difference from
the first row's predictions on 10,000 pairs."""


def measure(quick):
    X = training.log("ML-1M", quick)
    reg, start = peers.penalty(X), time.perf_counter()
    peers.fit_ours(X, 64, reg)
    first = time.perf_counter() - start
    seconds, models = training.compare(X, 64, 1 if quick else 3)
    return first - seconds["ours"], seconds, models["ours"].predict(X[:10_000])


def run(quick):
    rows, native = [], None
    cases = [
        ("this CPU", "empty", None),
        ("this CPU", "warm", None),
        ("AVX2", "empty", "x86-64-v3"),
        ("generic", "empty", "generic"),
    ]
    with tempfile.TemporaryDirectory() as cache:
        for target, state, cpu in cases[: 1 if quick else None]:
            settings = {"NUMBA_CACHE_DIR": cache}
            settings |= {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ""} if cpu else {}
            with mock.patch.dict(os.environ, settings):
                compiling, seconds, scores = in_new_process(measure, quick)
            native = scores if native is None else native
            rows.append(
                {
                    "Target": target,
                    "Disk cache": state,
                    "Compiling (s)": f"{compiling:.1f}",
                    "Later fits, against the faster peer": f"{training.speedup(seconds):.1f}×",
                    "Difference": f"{np.abs(scores - native).max():.0e}",
                }
            )
    return "\n\n".join([METHOD, table(rows)])
