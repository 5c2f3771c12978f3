"""Save a fitted model to one file, and load it."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._lists.rules import Rules
from .._utils.typing import FileLike
from . import format1, format2, format3
from .archive import read_archive, write_archive
from .estimators import ESTIMATORS
from .kinds import KINDS
from .tree import Reader, Unsupported, Writer


def save(model: BaseEstimator | Rules, path: FileLike) -> None:
    """Write a fitted model to one file of arrays and JSON, which later versions can load.

    The file holds the parameters, any features and the users' histories. A model that could
    not be loaded again is refused, before anything is written.

    Parameters
    ----------
    model : fitted recommender, FuzzySKWIC, Pipeline or Rules
        For a search, pass its `best_estimator_`. A Pipeline, or a transformer of features, may be
        made of our estimators and those of scikit-learn's that hold only data: not `Birch`,
        `FeatureAgglomeration` or `Isomap`, for example, nor your own classes or functions.
    path : str, path-like or open binary file
        A path is used as it is, with no suffix added, and an earlier file there is replaced only
        once the new one is complete. An open file is written at its position, and left open.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn_recsys import MostPopular, load, save
    >>> model = MostPopular().fit([("u1", "tea"), ("u2", "jam")])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/shop.model")
    ...     load(f"{folder}/shop.model").recommend("u1")
      user item  score  rank
    0   u1  jam    1.0     1
    """
    _check_model(model)
    name, writer = type(model).__name__, Writer(KINDS)
    try:
        tree = writer.write(model)
        # The trial shares the model's arrays, so it costs little memory.
        Reader(KINDS, dict(enumerate(writer.arrays))).read(tree)
    except Unsupported as error:
        raise TypeError(
            f"This {name} cannot be saved: {error}. A model file holds no code: only data, "
            "our estimators, and those of scikit-learn's estimators that hold only data. Convert "
            "or drop that value, compute the features before fitting, or use joblib.dump."
        ) from error
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"This {name} could not be loaded again, so it was not saved: {error}"
        ) from error
    write_archive(path, tree, writer.arrays)


def load(path: FileLike) -> BaseEstimator | Rules:
    """Read a model that `save` wrote, in this version or an earlier one.

    No code from the file is run. A file that is truncated, damaged, inconsistent, of another
    kind or of a newer format raises ValueError.

    Parameters
    ----------
    path : str, path-like or open binary file
        An open file is read from its position to its end, and left open. It need not be seekable.

    Returns
    -------
    The fitted recommender, FuzzySKWIC or Pipeline, or the Rules.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn_recsys import WALS, load, save
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(WALS(k=1).fit([("u1", "tea"), ("u2", "tea")]), f"{folder}/shop.model")
    ...     load(f"{folder}/shop.model")
    WALS(k=1)
    """
    return read_archive(path, _build)


def _build(version: int, tree: Any, arrays: dict) -> Any:
    older = {1: format1.KINDS, 2: format2.KINDS, 3: format3.KINDS}.get(version, [])
    model = Reader(KINDS + older, arrays).read(tree)
    _check_model(model)
    return model


def _check_model(model: Any) -> None:
    name = type(model).__name__
    if type(model) is Rules:
        return
    if type(model) in (*ESTIMATORS.values(), Pipeline):
        check_is_fitted(model)
    elif hasattr(model, "refit"):
        raise TypeError(
            f"save takes an estimator or a Pipeline; got a {name}. For a search, pass "
            "search.best_estimator_. joblib.dump keeps the whole object."
        )
    else:
        raise TypeError(
            f"model must be one of {', '.join(ESTIMATORS)}, Pipeline and Rules, not a subclass; "
            f"got {name}. Call save(model, path), or use joblib.dump for other objects."
        )
