"""A save is whole or nothing."""

import signal
import subprocess
import sys

import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import FunctionTransformer

from sklearn_recsys import WALS, ContentBasedRegressor, load, save
from sklearn_recsys.model_selection import PerUserKFold


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_save_leaves_the_earlier_file(saved):
    before = saved.read_bytes()
    script = f"""
import os, signal, sklearn_recsys
from numpy.lib import format
model, write = sklearn_recsys.load({str(saved)!r}), format.write_array
def write_and_die(file, array, *args, **options):
    write(file, array, *args, **options)
    if array is model.item_factors_:
        os.kill(os.getpid(), signal.SIGKILL)
format.write_array = write_and_die
sklearn_recsys.save(model.set_params(w0=0.5), {str(saved)!r})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert saved.read_bytes() == before


def test_what_cannot_be_saved_is_refused_and_nothing_is_lost(small, saved):
    before = saved.read_bytes()
    own_code = ContentBasedRegressor(
        item_features=small.items[["year"]], item_transformer=FunctionTransformer(lambda X: X)
    )
    search = GridSearchCV(WALS(k=2), {"w0": [0.1]}, cv=PerUserKFold(2))
    for model, error, words in [
        (WALS(), NotFittedError, "not fitted"),
        (own_code.fit(small.X, small.y), TypeError, "item_transformer.*lambda"),
        (search.fit(small.X), TypeError, "best_estimator_"),
        (load(saved).set_params(k=9), ValueError, "k is 9"),
        ("shop.model", TypeError, r"save\(model, path\)"),
    ]:
        with pytest.raises(error, match=words):
            save(model, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
    with pytest.raises(FileNotFoundError, match=r"nowhere/shop\.model"):
        save(load(saved), saved.parent / "nowhere/shop.model")
    with pytest.raises(ValueError, match="regular file"):
        save(load(saved), saved.parent)


def test_saving_again_keeps_links_and_permissions(saved):
    link = saved.with_name("latest.model")
    link.symlink_to(saved)
    saved.chmod(0o640)
    save(load(saved).set_params(w0=0.5), link)
    assert link.is_symlink()
    assert load(saved).w0 == 0.5
    assert saved.stat().st_mode & 0o777 == 0o640
