"""The parts of one score, as `explain` returns them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._utils.typing import Id


@dataclass(frozen=True)
class Explanation:
    # What the sources are: "item" or "feature".
    kind: str
    sources: np.ndarray
    contributions: np.ndarray
    # The part of the score that is owed to no source, such as a prior's. It joins the baseline.
    shift: float = 0.0

    def frame(self, baseline: float, score: float | None = None) -> pd.DataFrame:
        """Largest first. With a `score`, a "remainder" row makes the rows sum to it."""
        baseline += self.shift
        contributions = zip(self.sources.tolist(), self.contributions.tolist(), strict=True)
        parts: list[tuple[str, Any, float]] = [(self.kind, *part) for part in contributions]
        if score is not None:
            parts.append(("remainder", None, score - baseline - self.contributions.sum()))
        parts = sorted([*parts, ("baseline", None, baseline)], key=lambda part: -part[2])
        frame = pd.DataFrame(parts, columns=["kind", "source", "contribution"], dtype=object)
        return frame.astype({"kind": str, "contribution": float})


def one_pair(user: Id, item: Id) -> pd.DataFrame:
    """A table that is read as (user, item) whatever the layout was in fit."""
    return pd.DataFrame(np.array([[user, item]], object), columns=["user", "item"], dtype=object)
