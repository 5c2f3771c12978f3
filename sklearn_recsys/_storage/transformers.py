"""scikit-learn's estimators, and the functions and types among their parameters.

skops names each class or function, and decides whether it is safe to import. An estimator's
attributes stay in our own tree: there their size is checked, a vocabulary is compact, and a
FuzzySKWIC inside a Pipeline has its stable tag.
"""

import inspect
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_selector
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import MetadataRequest

from .archive import check_stored
from .tree import Kind, Unsupported

# skops itself trusts scikit-learn's estimators, and NumPy's scalar types and ufuncs.
_ALSO_TRUSTED = [f"{cls.__module__}.{cls.__name__}" for cls in (make_column_selector, np.number)]
# It knows a ufunc only by the module that this NumPy gives it, and the file's may have differed.
_ALSO_TRUSTED += [
    f"{module}.{name}"
    for module in ("numpy", "numpy.core._multiarray_umath", "numpy._core._multiarray_umath")
    for name, value in vars(np).items()
    if isinstance(value, np.ufunc)
]


def _load(skops: np.ndarray) -> Any:
    # The import takes over a second, so only a model with a transformer pays for it.
    from skops.io import loads

    content = skops.tobytes()
    with ZipFile(BytesIO(content)) as archive:
        check_stored(archive, len(content))
        if archive.namelist() != ["schema.json"]:
            raise ValueError("a transformer has arrays whose size cannot be checked")
    return loads(content, _ALSO_TRUSTED)


def _dump(value: Any) -> dict[str, Any]:
    from skops.io import dumps

    try:
        content = np.frombuffer(dumps(value), np.uint8)
        _load(content)
    except Exception as error:  # The value is the user's own, and may raise anything.
        raise Unsupported(value) from error
    return {"skops": content}


def _split_estimator(estimator: BaseEstimator) -> dict[str, Any]:
    return {**_dump(object.__new__(type(estimator))), "attributes": dict(vars(estimator))}


def _build_estimator(skops: np.ndarray, attributes: dict[str, Any]) -> BaseEstimator:
    estimator = _load(skops)
    if not isinstance(estimator, BaseEstimator):
        raise ValueError(f"a {type(estimator).__name__} is not a scikit-learn estimator")
    # A parameter that scikit-learn has added since the file was written takes its default.
    for name, parameter in inspect.signature(type(estimator)).parameters.items():
        if parameter.default is not parameter.empty and not hasattr(estimator, name):
            vars(estimator)[name] = parameter.default
    vars(estimator).update(attributes)
    return estimator


def _split_requests(request: MetadataRequest) -> dict[str, Any]:
    owner = request.owner
    return {
        "owner": owner if isinstance(owner, str) else type(owner).__name__,
        "methods": {
            method: dict(held.requests)
            for method, held in vars(request).items()
            if getattr(held, "requests", None)
        },
    }


def _build_requests(owner: str, methods: dict[str, dict]) -> MetadataRequest:
    request = MetadataRequest(owner=owner)
    for method, aliases in methods.items():
        getattr(request, method).requests.update(aliases)
    return request


KINDS = [
    Kind("sklearn.requests", MetadataRequest, _split_requests, _build_requests),
    # An empty one, which skops would be given, looks for its attributes without end.
    Kind(
        "sklearn.frozen",
        FrozenEstimator,
        lambda frozen: {"estimator": frozen.estimator},
        FrozenEstimator,
        holds=True,
    ),
    Kind("sklearn.estimator", BaseEstimator, _split_estimator, _build_estimator, holds=True),
    Kind("skops", object, _dump, _load),
]
