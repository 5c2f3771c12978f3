import pytest
from exports import rows

from sklearn_recsys.datasets import read_interactions


@pytest.fixture
def save(tmp_path):
    def save(contents):
        path = tmp_path / "file"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return save


@pytest.fixture
def read(save):
    return lambda contents, **options: rows(*read_interactions(save(contents), **options))
