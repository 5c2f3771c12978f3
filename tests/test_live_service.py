"""The example service, run on loopback."""

import runpy
import time
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.service import EXAMPLE, ask, serving
from sklearn_recsys import WALS, HybridRecommender, Rules, load, save
from sklearn_recsys.datasets import make_interactions

example = runpy.run_path(str(EXAMPLE))


def n_rows(path):
    return load(path)._training.store.whole().weights.sum()


def test_what_it_acknowledged_survives_a_kill(path):
    X = make_interactions(100, 60, 2000, order=0.5, events=True).X
    X = X.assign(user=X["user"].map("c-{:03}".format), item=X["item"].map("sku-{}".format))
    save(model := HybridRecommender(k=4, random_state=0).fit(X), path)
    views = [{"user": user, "item": "sku-7", "event": "view"} for user in ("c-007", "ada", "bo")]

    with serving(path, 3600) as connect, connect() as client:
        for user in ("c-007", "stranger"):
            expected = model.explain_lists(model.recommend(user, 3)).to_dict("records")
            assert ask(client, f"/users/{user}/list?n=3&reasons=true") == (200, expected)
        assert expected[0]["because"] is None
        status, lists = ask(client, "/users/c-007/basket?n=60", ["sku-7", "unknown"])
        assert status == 200
        assert len(lists) > 40
        assert "sku-7" not in [row["item"] for row in lists]
        assert ask(client, "/events", views[:2])[0] == 202
        assert ask(client, "/forget", {"users": ["c-007"]})[0] == 200
        assert ask(client, "/events", views[2:])[0] == 202
        for bad in [{"event": "sneeze"}, {"item": 7}, {"value": 1e300}]:
            assert ask(client, "/events", [views[1] | bad])[0] == 422
        assert ask(client, "/forget", {"items": model.item_ids_.tolist()})[0] == 422
    assert not any(b"c-007" in file.read_bytes() for file in path.parent.iterdir())
    assert "bo" not in load(path).user_ids_

    with serving(path, 0.05) as connect, connect() as client:
        for user in ("ada", "bo"):
            reasons = pd.DataFrame(ask(client, f"/users/{user}/list?reasons=true")[1]).dropna()
            assert set(zip(reasons["because"], reasons["event"], strict=True)) == {
                ("sku-7", "view")
            }
        assert n_rows(path) == (X["user"] != "c-007").sum() + 2
        assert ask(client, "/events", views[:1])[0] == 202
        deadline = time.monotonic() + 60
        while "c-007" not in load(path).user_ids_:
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_it_serves_the_lists_that_were_tested(small, path, tmp_path):
    save(model := WALS(k=3, random_state=0).fit(small.X[["user", "item"]]), path)
    best = model.recommend(1, 3, exclude_seen=False)["item"].tolist()
    save(rules := Rules(exclude=best[:1], quotas=[(model.item_ids_[-9:], 2)]), tmp_path / "rules")
    expected = model.recommend(1, 5, exclude_seen=False, rules=rules)
    assert not expected.equals(model.recommend(1, 5, rules=rules))
    flags = "--include-seen", "--rules", tmp_path / "rules"
    with serving(path, 3600, *flags) as connect, connect() as client:
        assert ask(client, "/users/1/list?n=5") == (200, expected.to_dict("records"))


# The first rename is that of `save`, and the second comes after the journal has been emptied.
@pytest.mark.parametrize(
    ("step", "n_calls"),
    [((Path, "replace"), 0), ((example["Shop"], "publish"), 0), ((Path, "replace"), 1)],
)
def test_an_event_counts_once_wherever_an_update_stops(step, n_calls, small, path, monkeypatch):
    save(WALS(k=3).fit(small.X[["user", "item"]]), path)
    shop, calls, original = example["Shop"](path), [], getattr(*step)
    example["make_app"](shop)
    shop.sql(
        "INSERT INTO events (rows) VALUES (?)", '[{"user": 1, "item": 2, "value": 1, "time": 0}]'
    )

    def stop(*args):
        if len(calls) == n_calls:
            raise KeyboardInterrupt
        calls.append(original(*args))

    monkeypatch.setattr(*step, stop)
    with pytest.raises(KeyboardInterrupt):
        shop.update()
    monkeypatch.undo()
    path.with_name(f".{path.name}.0123.part").touch()
    example["Shop"](path).update()
    assert n_rows(path) == len(small.X) + 1
    assert {file.name for file in path.parent.iterdir()} == {"shop.model", "shop.model.events"}
