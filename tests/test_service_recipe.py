"""The HTTP service of the serving page, run on loopback."""

import json
import socket
import threading
from http.client import HTTPConnection

import pytest
import uvicorn
from test_docs import ROOT, blocks

from sklearn_recsys import load


@pytest.fixture
def ask(saved, monkeypatch):
    monkeypatch.chdir(saved.parent)
    [recipe] = [block for block in blocks(ROOT / "docs" / "serving.md") if "FastAPI" in block]
    exec(recipe, namespace := {"__name__": "service"})
    server = uvicorn.Server(uvicorn.Config(namespace["app"], log_config=None, ws="none"))

    def request(method, url, body=None):
        client.request(method, url, json.dumps(body), {"Content-Type": "application/json"})
        response = client.getresponse()
        return response.status, json.load(response)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = HTTPConnection(*listener.getsockname(), timeout=120)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        yield request
        client.close()
        server.should_exit = True
        thread.join()


def test_the_service_gives_the_models_lists(ask, saved):
    model = load(saved)
    for user in (1, 9999):
        expected = model.recommend(user, n=3).to_dict("records")
        assert ask("GET", f"/users/{user}/list?n=3") == (200, expected)
    for basket in ([7, 12], []):
        expected = model.recommend_from([(0, item) for item in basket]).drop(columns="user")
        assert ask("POST", "/basket/list", basket) == (200, expected.to_dict("records"))
    assert ask("GET", "/users/ada/list")[0] == 422
    assert ask("GET", "/users/1/list?n=0")[0] == 422
