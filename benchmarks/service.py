"""The example service on loopback: its lists a second, and their times during updates."""

import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pandas as pd

from sklearn_recsys import HybridRecommender, load, save
from sklearn_recsys.datasets import make_interactions

from .harness import table
from .logs import read

EXAMPLE = Path(__file__).parents[1] / "examples" / "live_service.py"
N_CLIENTS = 4
METHOD = """\
`examples/live_service.py` serves a default `HybridRecommender` of {log}, on loopback.
{clients} clients on the same cores each ask for one random user's top 10 after another, for
{seconds} seconds. During updates, a further client posts ten events ten times a second, and each
update starts a tenth of a second after the last has ended. An update includes saving the model."""


@contextmanager
def serving(path, every, *flags):
    """Start the service on a free port, and yield a function that connects. It ends by a kill."""
    command = [sys.executable, EXAMPLE, path, "--port", "0", "--every", str(every), *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (found := re.search(r"http://127\.0\.0\.1:(\d+)", said)):
                if not (line := process.stderr.readline()):
                    raise RuntimeError(f"The service did not start:\n{said}")
                said += line
            reader = threading.Thread(target=sys.stderr.writelines, args=[process.stderr])
            reader.start()
            yield lambda: closing(HTTPConnection("127.0.0.1", int(found[1]), timeout=120))
        finally:
            process.kill()
        reader.join()


def ask(client, url, body=None):
    """A GET, or with a body a POST. Returns the status and the answer."""
    method, text = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
    client.request(method, url, text, {"Content-Type": "application/json"})
    response = client.getresponse()
    return response.status, json.load(response)


def measure(path, later, seconds, updates):
    users = load(path).user_ids_

    def visit(seed):
        rng, times = np.random.default_rng(seed), []
        with connect() as client:
            while (start := time.perf_counter()) < end:
                assert ask(client, f"/users/{rng.choice(users)}/list")[0] == 200
                times.append(time.perf_counter() - start)
        return times

    with serving(path, 0.1) as connect, connect() as client, ThreadPoolExecutor(N_CLIENTS) as pool:
        end, versions = time.perf_counter() + seconds, {path.stat().st_mtime_ns}
        visits = pool.map(visit, range(N_CLIENTS))
        while updates and time.perf_counter() < end:
            assert ask(client, "/events", later.sample(10).to_dict("records"))[0] == 202
            time.sleep(0.1)
            versions.add(path.stat().st_mtime_ns)
        times = 1000 * np.concatenate(list(visits))
    return {
        "The model is": "being updated" if updates else "at rest",
        "Updates": len(versions) - 1,
        "Requests a second": f"{len(times) / seconds:,.0f}",
        "Median, ms": f"{np.median(times):.1f}",
        "99th percentile, ms": f"{np.quantile(times, 0.99):.1f}",
    }


def run(quick):
    if quick:
        log, seconds, X = "a generated log", 1, make_interactions(300, 200, 6000).X
    else:
        log, seconds = "`online-retail`", 15
        X = read("online-retail")
    # The service stamps each event with the present time, so the log is moved up to it.
    X = X[["user", "item", "time"]].sort_values("time")
    cut = len(X) * 19 // 20
    X["time"] += pd.Timestamp.now("UTC").tz_localize(None) - X["time"].iloc[cut]
    with tempfile.TemporaryDirectory() as folder:
        save(HybridRecommender(random_state=0).fit(X[:cut]), path := Path(folder) / "shop.model")
        later = X[cut:].drop(columns="time")
        rows = [measure(path, later, seconds, updates) for updates in (False, True)]
    return "\n\n".join([METHOD.format(log=log, clients=N_CLIENTS, seconds=seconds), table(rows)])
