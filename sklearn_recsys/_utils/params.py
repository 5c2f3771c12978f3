"""Checks of arguments, with errors that name the argument, the value and the remedy."""

import math
from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_random_state


def check_number(
    name: str,
    value: object,
    *,
    minimum: float = 0,
    maximum: float = math.inf,
    strict: bool = False,
    integer: bool = False,
    also: Sequence[str | None] = (),
) -> None:
    """Require a finite number in range, or one of `also`. `strict` excludes the minimum."""
    if isinstance(value, str | None) and value in also:
        return
    if isinstance(value, Integral if integer else Real) and not isinstance(value, bool):
        number = float(value)
        above = number > minimum if strict else number >= minimum
        if math.isfinite(number) and above and number <= maximum:
            return
    wanted = "an integer" if integer else "a finite number"
    if minimum > -math.inf:
        wanted += f" {'>' if strict else '>='} {minimum:g}"
    if maximum < math.inf:
        wanted += f" and <= {maximum:g}"
    wanted += "".join(f" or {option!r}" for option in also)
    raise ValueError(f"{name} must be {wanted}; got {value!r}.")


def check_choice(name: str, value: object, options: Sequence[str | None]) -> None:
    if not (isinstance(value, str | None) and value in options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


def make_rng(random_state: object) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return random_state
    try:
        return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    except ValueError:
        raise ValueError(
            "random_state must be None, an integer from 0 to 2**32 - 1 or a NumPy generator; "
            f"got {random_state!r}."
        ) from None
