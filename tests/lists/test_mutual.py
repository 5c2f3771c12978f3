import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from sklearn_recsys import WALS
from sklearn_recsys._lists.mutual import mutual_neighbors
from sklearn_recsys._utils.threads import Threads


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(
    ("n_items", "k", "n"), [(1, 3, 5), (2, 3, 5), (40, 2, 100), (513, 1, 3), (1600, 7, 10)]
)
def test_the_lists_are_those_of_a_full_sort(n_items, k, n, n_jobs):
    rng = np.random.default_rng(0)
    # Twins, zeros, and cosines that float32 cannot tell apart.
    kinds = rng.normal(size=(n_items // 2 + 1, k))
    kinds[1::3] = 1 + 1e-3 * kinds[1::3]
    kinds[2::50] = 0
    of_kind = rng.integers(len(kinds), size=n_items)
    units = normalize(kinds)
    cosines = (units @ units.T)[of_kind][:, of_kind]
    np.fill_diagonal(cosines, -np.inf)
    expected = np.argsort(-cosines, kind="stable")[:, : min(n, n_items - 1)]
    with Threads(n_jobs) as threads:
        lists = mutual_neighbors(kinds[of_kind], "cosine", n, threads)
    assert_array_equal(lists.items, expected)
    assert_allclose(lists.scores, np.take_along_axis(cosines, expected, 1), atol=1e-12)


@pytest.mark.parametrize("scale", [1, 1e-20, 1e15])
@pytest.mark.parametrize(("n_items", "k", "n"), [(2, 3, 5), (40, 2, 100), (1600, 7, 10)])
def test_the_distances_are_those_of_a_full_sort(n_items, k, n, scale):
    rng = np.random.default_rng(0)
    # Lengths of every size, zeros, and distances that float32 cannot tell apart.
    vectors = rng.normal(size=(n_items, k)) * 10 ** rng.uniform(-4, 1, (n_items, 1))
    vectors[1::3] = 1 + 1e-4 * rng.normal(size=vectors[1::3].shape)
    vectors[2::50] = 0
    vectors = (scale * vectors).astype(np.float32)
    distances = cdist(vectors, vectors)
    np.fill_diagonal(distances, np.inf)
    expected = np.argsort(distances, kind="stable")[:, : min(n, n_items - 1)]
    with Threads(2) as threads:
        lists = mutual_neighbors(vectors, "euclidean", n, threads)
    assert_array_equal(lists.items, expected)
    assert_allclose(-lists.scores, np.take_along_axis(distances, expected, 1), rtol=1e-5)


@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
def test_all_get_the_lists_that_they_get_by_name(small, similarity):
    model = WALS(k=8, random_state=0).fit(small.X)
    for call, ids in [
        (model.similar_items, model.item_ids_),
        (model.similar_users, model.user_ids_),
    ]:
        halves = [call(half, similarity=similarity) for half in np.array_split(ids, 2)]
        assert_frame_equal(call(None, similarity=similarity), pd.concat(halves, ignore_index=True))
