import matplotlib.pyplot as plt
import pytest

from sklearn_recsys import WALS


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    # The examples in the docs leave their figures open.
    plt.close("all")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def wals(small):
    return WALS(k=6, reg_lambda=1, random_state=0).fit(small.X, small.y)
