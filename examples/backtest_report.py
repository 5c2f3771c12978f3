"""Backtest two models and the baselines on a generated log, and write the report.

`make demo` runs this: python examples/backtest_report.py report.html
"""

import argparse
from pathlib import Path

from sklearn_recsys import WALS, HybridRecommender
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import backtest
from sklearn_recsys.model_selection import TimeSplit


def main(path):
    data = make_interactions(order=0.8)
    models = {"hybrid": HybridRecommender(random_state=0), "WALS": WALS(random_state=0)}
    result = backtest(models, data.X, cv=TimeSplit(4, test_size="60D"))
    path.parent.mkdir(parents=True, exist_ok=True)
    result.to_html(path, labels=data.items["title"])
    print(f"\nA backtest on generated data is in {path}. Open it in a browser.")
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", type=Path, help="the HTML file to write")
    main(parser.parse_args().path)
