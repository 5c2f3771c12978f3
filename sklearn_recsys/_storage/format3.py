"""Reads format 3. The older formats are converted to this one first."""

from functools import partial
from typing import Any

from . import estimators
from .tree import Kind


def build(tag: str, parameters: dict, attributes: dict, state: dict | None) -> Any:
    return estimators.build(estimators.ESTIMATORS[tag], parameters, attributes, state)


# These come after today's kinds, and so replace those with the same tags. They are never written.
KINDS = [Kind(tag, dict, dict, partial(build, tag), holds=True) for tag in estimators.ESTIMATORS]
