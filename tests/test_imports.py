"""What importing the package does. One process checks it all, as each takes seconds to start."""

import subprocess
import sys

PROGRAM = """
import sys, numba, pytest
from numba.core import event

with event.install_recorder("numba:compile") as compiled:
    import sklearn_recsys, sklearn_recsys.metrics, sklearn_recsys.model_selection
    assert not compiled.buffer, "importing compiles a kernel"
    numba.njit(lambda: 1)()
    assert compiled.buffer, "the recorder sees nothing"

assert "matplotlib" not in sys.modules, "importing needs matplotlib"
assert "dask" not in sys.modules, "importing needs Dask"
sys.modules["matplotlib"] = sys.modules["distributed"] = None
with pytest.raises(ImportError, match="plot extra"):
    import sklearn_recsys.plot
with pytest.raises(ImportError, match="dask extra"):
    import sklearn_recsys.distributed
del sys.modules["matplotlib"], sys.modules["distributed"]

import sklearn_recsys.distributed, dask.dataframe
frame = dask.dataframe.from_dict({"user": [1], "item": [1]}, 1)
with pytest.raises(RuntimeError, match="There is no Dask client"):
    sklearn_recsys.distributed.fit(sklearn_recsys.WALS(), frame)
"""


def test_importing_compiles_nothing_and_needs_no_extra_or_cluster():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
