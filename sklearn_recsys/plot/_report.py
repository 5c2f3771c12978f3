"""The charts of a backtest's page, as inline SVG. They are narrow enough for a phone."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ._canvas import LITERAL, plain, trim

# After Okabe and Ito, whose colours stay distinct with colour blindness.
_COLORS = ["#0072b2", "#d55e00", "#009e73", "#b8599a", "#b07d00", "#4aa3d8", "#555555"]
# Matplotlib's markers, and the characters that look like them.
_MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼", "*": "★", "P": "✚", "p": "⬟"}
_DASHES = ["-", "--", "-.", ":"]
_WIDTH = 4.8
_MOST_TICKS = 5
_SETTINGS = {
    # Text stays text, which the browser draws in its own fonts.
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "font.size": 12,
    "axes.edgecolor": "#9aa3ad",
    "axes.axisbelow": True,
    "grid.color": "#e3e7eb",
    "text.color": "#1b232c",
    "axes.labelcolor": "#515c68",
    "xtick.color": "#515c68",
    "ytick.color": "#515c68",
}


@dataclass(frozen=True)
class Look:
    """How one model is drawn throughout a page."""

    color: str
    marker: str
    symbol: str
    dashes: str

    @classmethod
    def of(cls, place: int) -> "Look":
        marker, symbol = list(_MARKERS.items())[place % len(_MARKERS)]
        return cls(_COLORS[place % len(_COLORS)], marker, symbol, _DASHES[place % len(_DASHES)])


def means_chart(names: Sequence[str], looks: Sequence[Look], means: np.ndarray, label: str) -> str:
    """`means` has a row of (mean, low, high) for each name, which is written above its bar."""
    with _axes(0.7 + 0.56 * len(names)) as ax:
        for row, (name, look, (mean, low, high)) in enumerate(
            zip(names, looks, means, strict=True)
        ):
            ax.barh(row, mean, 0.36, color=look.color, alpha=0.3)
            ax.plot([low, high], [row, row], color=look.color, linewidth=2.5, solid_capstyle="butt")
            ax.plot(mean, row, look.marker, color=look.color, clip_on=False)
            # Names are on the page's tables in full, and a long one must not squeeze the axes.
            text = ax.text(
                0, row - 0.28, plain(name, 34), transform=ax.get_yaxis_transform(), **LITERAL
            )
            text.set_in_layout(False)
        ax.set(ylim=(len(names) - 0.6, -0.7), yticks=[], xlabel=label)
        ax.set_xlim(left=min(np.nanmin(means), 0))
        ax.xaxis.set_major_locator(MaxNLocator(_MOST_TICKS, steps=[1, 2, 5, 10]))
        ax.spines["left"].set_visible(False)
        return _svg(ax)


def splits_chart(ticks: Sequence[str], looks: Sequence[Look], lines: np.ndarray, label: str) -> str:
    """`lines` has a row for each look and a column for each tick, which is no user's text."""
    with _axes(3.4) as ax:
        for look, line in reversed(list(zip(looks, lines, strict=True))):
            ax.plot(
                line, color=look.color, marker=look.marker, linestyle=look.dashes, clip_on=False
            )
        most = (
            _MOST_TICKS if max(len(line) for tick in ticks for line in tick.splitlines()) < 9 else 3
        )
        shown = range(len(ticks) - 1, -1, -len(ticks) // most)
        ax.set_xticks(shown, [ticks[at] for at in shown])
        ax.set(xlim=(-0.4, len(ticks) - 0.6), ylabel=label)
        ax.set_ylim(min(np.nanmin(lines), 0), 1.08 * max(np.nanmax(lines), 0) or 1)
        ax.yaxis.set_major_locator(MaxNLocator(_MOST_TICKS, steps=[1, 2, 5, 10]))
        ax.grid(axis="y")
        return _svg(ax)


@contextmanager
def _axes(height: float) -> Iterator[Axes]:
    with style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        # Not from pyplot, which would keep the figure and show it in a notebook.
        ax = Figure((_WIDTH, height), layout="constrained").add_subplot()
        trim(ax)
        yield ax


def _svg(ax: Axes) -> str:
    file = io.StringIO()
    metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    cast(Figure, ax.figure).savefig(file, format="svg", metadata=metadata, transparent=True)
    text = file.getvalue()
    # Every chart numbers its groups alike, and a page's ids must differ.
    return re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :])
