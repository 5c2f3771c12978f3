"""Inputs of the plot tests, and readers of what was drawn."""

import io
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import GridSearchCV

COUNTS = np.array([[3, 0, 1, 0], [4, 0, 2, 0], [5, 0, 1, 0], [0, 2, 0, 1], [0, 5, 0, 2]])


class Known(BaseEstimator):
    """Scores a + 10 b + 100 c, where anything but a number is 0, and fails at a = −1."""

    def __init__(self, a=0, b=0, c=0):
        self.a, self.b, self.c = a, b, c

    def fit(self, X, y=None):
        if self.a == -1:
            raise ValueError("a is -1")
        self.fitted_ = True
        return self

    def score(self, X, y=None):
        a, b, c = (v if isinstance(v, int | float) else 0 for v in (self.a, self.b, self.c))
        return a + 10 * b + 100 * c


def searched(grid, model=None, **options):
    return GridSearchCV(model or Known(), grid, cv=2, **options).fit(np.zeros((4, 1)))


def strings(texts):
    return [text.get_text() for text in texts]


def rendered(ax):
    """The pieces of text in the finished picture."""
    svg = io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    nodes = ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")
    return [(node.text or "").strip() for node in nodes]
