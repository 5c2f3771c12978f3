"""Real logs, each split as it is in the papers or as a service would meet it."""

from dataclasses import dataclass, field

import pandas as pd

from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.model_selection import LeaveLastOut

from . import protocols
from .harness import data_dir


@dataclass
class Task:
    train: pd.DataFrame
    test: pd.DataFrame
    metric: str = "ndcg"
    n: int = 10
    repeats: bool = False
    y: pd.Series | None = None
    # Those of the hybrid that the data calls for.
    params: dict = field(default_factory=dict)

    def __post_init__(self):
        columns = [name for name in ("user", "item", "time", "event") if name in self.train]
        self.train = self.train[columns]
        self.test = self.test.loc[self.test["user"].isin(self.train["user"]), columns]


def read(name):
    return pd.read_parquet(data_dir() / "logs" / f"{name}.parquet")


def shop_log(n_rows):
    """A generated log in which the hybrid finds order, trends and repeats."""
    n_items = min(20_000, n_rows // 50)
    return make_interactions(n_rows // 73, n_items, n_rows, n_tastes=100, order=0.5, repeats=0.2).X


def last_step(log):
    return Task(*(log.iloc[rows] for rows in next(LeaveLastOut(time_col="time").split(log))))


def last_rows(log, **options):
    late = log["time"] >= log["time"].sort_values().iloc[int(0.95 * len(log))]
    return Task(log[~late], log[late], **options)


def given(log, **options):
    return Task(log[log["split"] == "train"], log[log["split"] != "train"], **options)


def _random(name):
    return Task(*protocols.holdout(name)[:2])


def _two_rows():
    log = protocols.interactions("lastfm-2k")[0].sample(frac=1, random_state=0)
    first = log.groupby("user").cumcount() < 2
    return Task(log[first], log[~first])


def _by_date(log):
    return log.assign(time=log["date"])


TASKS = {
    "Beauty, last item by position": lambda: last_step(read("beauty")),
    "Beauty, last day by date": lambda: last_step(_by_date(read("beauty"))),
    "Last.fm, last item": lambda: last_step(read("lastfm-order")),
    "ML-1M, last item": lambda: last_step(read("ml-1m-order")),
    "Ta-Feng, last basket": lambda: given(read("tafeng"), metric="recall", repeats=True),
    "Online Retail, last 5%": lambda: last_rows(read("online-retail"), repeats=True),
    "MovieTweetings, last 5%": lambda: last_rows(read("movietweetings")),
    "Gowalla": lambda: given(read("gowalla"), n=20),
    "ML-100k, random": lambda: _random("ml-100k"),
    "Last.fm, two rows a user": _two_rows,
}
