"""Serve a saved model's lists, take events and erasures, and update the model as they come.

    python examples/live_service.py shop.model

What it has acknowledged survives a kill, and counts once. docs/serving.md lists the requests.
"""

import argparse
import copy
import json
import logging
import os
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
import uvicorn
from fastapi import Body, FastAPI, HTTPException, Query
from pydantic import Field, create_model

from sklearn_recsys import load, save


class Shop:
    """A model file, and a journal of the events that are not yet in it."""

    def __init__(self, path):
        self.path, self.lock = Path(path).resolve(strict=True), threading.Lock()
        self.sql("CREATE TABLE IF NOT EXISTS events (n INTEGER PRIMARY KEY AUTOINCREMENT, rows)")
        # A kill may have left half a model, or a whole one that is not yet in its place.
        for file in self.path.parent.iterdir():
            if file.name.startswith(f".{self.path.name[:40]}.") and file.suffix == ".part":
                file.unlink()
            elif file.stem == f"{self.path.name}.upto":
                self.publish(file)
        self.model = load(path)

    def sql(self, statement, *values):
        with closing(sqlite3.connect(f"{self.path}.events", timeout=60)) as db, db:
            db.execute("PRAGMA secure_delete = ON")
            return db.execute(statement, values).fetchall()

    def publish(self, file):
        """The file's name ends in the number of the journal's last entry that its model has."""
        self.sql("DELETE FROM events WHERE n <= ?", int(file.suffix[1:]))
        file.replace(self.path)

    def with_events(self, events):
        """A copy, so that requests go on with the old model until the new one is saved."""
        model = copy.copy(self.model)
        if events:
            X = pd.DataFrame(events).assign(time=lambda X: pd.to_datetime(X["time"], unit="s"))
            model.partial_fit(X.drop(columns="value"), X["value"])
        return model

    def update(self, users=(), items=()):
        with self.lock:
            entries = self.sql("SELECT n, rows FROM events ORDER BY n")
            if not (entries or users or items):
                return
            events = [event for _, rows in entries for event in json.loads(rows)]
            events = [e for e in events if e["user"] not in users and e["item"] not in items]
            model = self.with_events(events).forget(list(users), list(items))
            model.recommend(model.user_ids_[:1])  # the first list after an update is slow
            if hasattr(model, "complete_basket"):  # and so is the first basket
                model.complete_basket([(model.user_ids_[0], model.item_ids_[0])])
            file = Path(f"{self.path}.upto.{entries[-1][0] if entries else 0}")
            save(model, file)
            self.publish(file)
            self.model = model


def make_app(shop, rules=None, exclude_seen=None):
    app, model = FastAPI(), shop.model
    User, Item = (type(ids[:1].tolist()[0]) for ids in (model.user_ids_, model.item_ids_))
    Length = Annotated[int, Query(ge=1, le=100)]
    # An event that the model would refuse must not get into the journal.
    value = Field(1.0, ge=-1e9, le=1e9)
    fields = {"user": (User, ...), "item": (Item, ...), "value": (float, value)}
    probe = {"user": model.user_ids_[0], "item": model.item_ids_[0], "value": 1}
    if hasattr(model, "event_weights_"):
        types = model.event_weights_.index.tolist()
        fields["event"], probe["event"] = (Literal[*types], ...), types[0]
    Event = create_model("Event", **fields)

    @app.get("/users/{user}/list")
    def for_user(user: User, n: Length = 10, reasons: bool = False):
        model = shop.model
        lists = model.recommend(user, n, exclude_seen=exclude_seen, rules=rules)
        return (model.explain_lists(lists) if reasons else lists).to_dict("records")

    @app.post("/users/{user}/basket")
    def for_basket(user: User, items: Annotated[list[Item], Body(min_length=1)], n: Length = 10):
        basket, model = pd.DataFrame({"user": user, "item": items}), shop.model
        complete = getattr(model, "complete_basket", model.recommend_from)
        return complete(basket, n=n, exclude=items, rules=rules).to_dict("records")

    @app.post("/events", status_code=202)
    def add_events(events: list[Event]):
        rows = [event.model_dump() | {"time": time.time()} for event in events]
        shop.sql("INSERT INTO events (rows) VALUES (?)", json.dumps(rows))

    @app.post("/forget")
    def forget(users: set[User] = frozenset(), items: set[Item] = frozenset()):
        try:
            shop.update(users, items)
        except ValueError as error:
            raise HTTPException(422, str(error)) from error

    # These load the kernels, and refuse now a model that the requests do not suit.
    shop.with_events([probe | {"time": time.time()}])
    for_user(probe["user"], reasons=True)
    for_basket(probe["user"], [probe["item"]])
    return app


def keep_updating(shop, seconds):
    while True:
        time.sleep(seconds)
        try:
            shop.update()
        except Exception:
            logging.exception("The update failed. Its events stay in the journal.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a file from save, which each update replaces")
    parser.add_argument("--rules", type=load, help="a file of Rules from save")
    parser.add_argument("--include-seen", action="store_true", help="list users' own items too")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--every", type=float, default=60, help="seconds between updates")
    args = parser.parse_args()
    os.umask(0o077)  # the journal and the models hold every customer's rows
    shop = Shop(args.model)
    app = make_app(shop, args.rules, False if args.include_seen else None)
    shop.update()
    threading.Thread(target=keep_updating, args=[shop, args.every], daemon=True).start()
    # A log of the requests would keep the ids of forgotten users.
    uvicorn.run(app, host=args.host, port=args.port, access_log=False)
