"""A retailer's nightly job: compare with the baselines, fit, and write lists with their reasons.

    python examples/retail_night.py ORDERS CATALOGUE [--returns FILE] [--output lists.parquet]

ORDERS is any file that read_interactions reads, with a customer, a product and a date in each
row. CATALOGUE is a CSV file with the columns item, category and stock. The returns are rows of a
customer and a product never to offer them again. Without files, a generated shop is used.
Parquet needs `pip install ".[parquet]"`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from sklearn_recsys import WALS, HybridRecommender, MostPopular, Rules
from sklearn_recsys.datasets import make_interactions, read_interactions
from sklearn_recsys.metrics import backtest
from sklearn_recsys.model_selection import TimeSplit

# The first is the baseline that the others must beat.
MODELS = {
    "buy again": MostPopular(per_user=True, half_life="60D"),
    "best sellers": MostPopular(),
    "trending": MostPopular(half_life="7D"),
    "WALS": WALS(half_life="90D", random_state=0),
    "hybrid": HybridRecommender(holdout=TimeSplit(1, test_size="14D"), random_state=0),
}


def main(orders, catalogue, returns, output):
    # Ids are read as text in every file, so that they agree and 0042 keeps its zeros.
    orders, _ = read_interactions(orders, rating=False, id_dtype=str)
    catalogue = pd.read_csv(catalogue, dtype={"item": str}).set_index("item")
    if returns is not None:
        returns, _ = read_interactions(returns, rating=False, time=False, id_dtype=str)
    rules = Rules(items=catalogue.index[catalogue["stock"] > 0], caps=[(catalogue["category"], 2)])

    # The models are judged on the last two weeks. Customers buy again, so repeats count.
    fortnight = TimeSplit(1, test_size="14D")
    # MODELS has its own baselines, since one of them may be the one to fit.
    options = {"baselines": False, "exclude_seen": False, "rules": rules}
    table = backtest(MODELS, orders, cv=fortnight, **options).summary
    print(table.round(4).to_string())
    surely_better = table[table["difference_low"] > 0]
    name = surely_better["mean"].idxmax() if len(surely_better) else table.index[0]

    model = MODELS[name].fit(orders)
    lists = model.recommend(n=10, exclude_seen=False, exclude_pairs=returns, rules=rules)
    # Lists by popularity have no reasons.
    if hasattr(model, "explain_lists"):
        lists = model.explain_lists(lists)
    lists.to_parquet(output, index=False)
    print(f"Wrote the lists of {lists['user'].nunique():,} customers from {name!r} to {output}.")


def make_shop(folder, n_customers=1000):
    """Write half a year of orders, a catalogue and returns, and give their paths."""
    data = make_interactions(n_customers, 300, 20 * n_customers, order=0.5, repeats=0.3)
    days = pd.to_timedelta(180 * data.X.groupby("user")["time"].rank(pct=True), unit="D")
    orders = data.X.assign(time=pd.Timestamp("2025-01-01") + days.dt.floor("D"))
    catalogue = pd.DataFrame({"category": data["items"]["genres"].str.partition("|")[0]})
    catalogue["stock"] = np.random.default_rng(0).poisson(2, len(catalogue))
    tables = {
        "orders": orders,
        "catalogue": catalogue.reset_index(),
        "returns": orders.sample(frac=0.05, random_state=0),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return [folder / f"{name}.csv" for name in tables]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("orders", nargs="?")
    parser.add_argument("catalogue", nargs="?")
    parser.add_argument("--returns")
    parser.add_argument("--output", default="lists.parquet")
    args = parser.parse_args()
    if args.catalogue:
        main(args.orders, args.catalogue, args.returns, args.output)
    elif args.orders or args.returns:
        parser.error("give both the orders and the catalogue")
    else:
        with tempfile.TemporaryDirectory() as folder:
            main(*make_shop(Path(folder)), args.output)
