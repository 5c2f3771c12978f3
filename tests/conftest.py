import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets, which are not part of the repository."""
    if "SKLEARN_RECSYS_DATA" not in os.environ:
        pytest.skip("SKLEARN_RECSYS_DATA is not set")
    return Path(os.environ["SKLEARN_RECSYS_DATA"])
