"""Numbers, times and users' text, as the verdict and the page write them."""

import math

import numpy as np
import pandas as pd

from ..._utils.messages import printable

METRIC_NAMES = {"ndcg": "NDCG", "map": "MAP", "mrr": "MRR", "hit_rate": "hit rate"}


def shown(value: object, limit: int = 120) -> str:
    """A user's text on one line, and short enough to bound the size of the page."""
    text = str(value)
    return printable(text if len(text) <= limit else text[: limit - 1] + "…")


def decimals(margin: float, default: int = 3) -> int:
    """Those that give an interval's margin one digit, or two if it starts with 1 or 2."""
    if not 1e-9 < margin < math.inf:
        return default
    return max(-math.floor(math.log10(margin / 3)), 0)


def number(value: float, digits: int, signed: bool = False) -> str:
    if not math.isfinite(value):
        return "–"
    return f"{value:{'+' if signed else ''}z,.{digits}f}".replace("-", "−")


def round_figure(value: float) -> str:
    """Two digits, or all those before the point."""
    return number(value, decimals(0.3 * abs(value), 0))


def percent(share: float) -> str:
    return f"{number(100 * share, 1 if 0 < share < 0.0995 else 0)}%"


def moment(time: object, hours: bool = False) -> str:
    if isinstance(time, np.datetime64 | pd.Timestamp):
        stamp = pd.Timestamp(time)
        return f"{stamp.day} {stamp:%b %Y}" + (f" {stamp:%H:%M}" if hours else "")
    return f"{time:.12g}" if isinstance(time, float) else str(time)


def listing(values: list, joint: str = "and") -> str:
    words = [shown(value) for value in values]
    return f" {joint} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
