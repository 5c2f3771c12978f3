"""What the plots share: their axes, and users' text."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._utils.messages import printable

AxesLike: TypeAlias = Axes | Sequence[Axes] | np.ndarray | None
# The settings under which the result of `plain` is drawn as it was written.
LITERAL: dict[str, Any] = {"usetex": False, "parse_math": True}


def plain(value: object, limit: int = 40) -> str:
    """A user's text on one short line, with nothing that matplotlib or SVG would interpret."""
    text = printable(str(value)[: limit + 1]).translate({0xFFFE: r"\ufffe", 0xFFFF: r"\uffff"})
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    return text.replace("$", r"\$")


def new_panel(ax: Axes | None, size: tuple[float, float]) -> Axes:
    return new_panels(ax, 1, 1, size)[0]


def new_panels(ax: AxesLike, count: int, n_columns: int, size: tuple[float, float]) -> np.ndarray:
    """A flat array of axes: those given, the parts of one, or a new figure's, each of `size`."""
    n_rows = math.ceil(count / n_columns)
    if ax is None:
        figure: Any = plt.figure(
            figsize=(size[0] * n_columns, size[1] * n_rows), layout="constrained"
        )
        grid: Any = figure.add_gridspec(n_rows, n_columns)
    elif isinstance(ax, Axes) and count > 1 and (place := ax.get_subplotspec()):
        figure, grid = ax.figure, place.subgridspec(n_rows, n_columns)
        ax.set_axis_off()
    else:
        axes = np.array(ax, object).ravel()
        if len(axes) != count or not all(isinstance(panel, Axes) for panel in axes):
            got = f"{len(axes)} of them" if all(isinstance(a, Axes) for a in axes) else repr(ax)
            raise ValueError(f"ax must hold {count} matplotlib Axes for this plot; got {got}.")
        return axes
    return np.array([figure.add_subplot(grid[place]) for place in range(count)], object)


def whole_ticks() -> MaxNLocator:
    return MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)


def trim(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
