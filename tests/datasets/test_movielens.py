"""Loading and fetching MovieLens."""

import hashlib
import lzma
import shutil
import socket
from functools import partial
from http.server import SimpleHTTPRequestHandler
from socketserver import TCPServer
from threading import Thread

import pandas as pd
import pytest

from sklearn_recsys.datasets import (
    _movielens,
    fetch_movielens,
    load_movielens,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


FLAGS = "|0|1" + "|0" * 15 + "|1|0"
LAYOUTS = {
    "100k": {
        "u.data": "1\t7\t4\t86400\n2\t9\t3.5\t86401\n",
        "u.item": f"7|Récif: 2, Le (1999) |01-Jan-1999||url{FLAGS}\n9|NA|||{'|0' * 19}\n",
        "u.user": "1|30|F|artist|01234\n2|40|M|other|56789\n",
    },
    "1m": {
        "ratings.dat": "1::7::4::86400\n2::9::3.5::86401\n",
        "movies.dat": "7::Récif: 2, Le (1999)::Action|War\n9::NA::(no genres listed)\n",
        "users.dat": "1::F::30::2::01234\n2::M::40::0::56789\n",
    },
    "csv": {
        "ratings.csv": "userId,movieId,rating,timestamp\r\n1,7,4.0,86400\r\n2,9,3.5,86401\r\n",
        "movies.csv": 'movieId,title,genres\n7,"Récif: 2, Le (1999)",Action|War\n9,NA,\n',
    },
}


def write(folder, layout, encoding="latin-1"):
    folder.mkdir(parents=True)
    for name, text in LAYOUTS[layout].items():
        (folder / name).write_bytes(text.encode(encoding))
    return folder


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("zipped", "encoding"), [(False, "latin-1"), (True, "utf-8")])
def test_layouts(tmp_path, layout, zipped, encoding):
    path = write(tmp_path / "top" / "ml", layout, encoding)
    data = load_movielens(
        shutil.make_archive(tmp_path / "a", "zip", path.parent) if zipped else path
    )
    assert data.X[["user", "item"]].to_numpy().tolist() == [[1, 7], [2, 9]]
    assert data.X["time"][0] == pd.Timestamp("1970-01-02")
    assert data.y.tolist() == [4, 3.5]
    items = data.items
    assert (items.index.name, data.users.index.name) == ("item", "user")
    assert items["title"].to_dict() == {7: "Récif: 2, Le (1999)", 9: "NA"}
    assert items["year"].fillna(0).tolist() == [1999, 0]
    assert items["genres"].tolist() == ["Action|War", ""]
    assert len(data.genres) == (19 if layout == "100k" else 2)
    assert items[data.genres].sum(axis=1).tolist() == [2, 0]
    if layout != "csv":
        assert data.users.loc[1, ["age", "gender", "zip_code"]].tolist() == [30, "F", "01234"]


def test_a_part_of_the_ratings_is_never_loaded_silently(tmp_path):
    folder = write(tmp_path / "ml", "1m")
    (folder / "ratings.dat").unlink()
    (folder / "ratings-a.dat").write_text("1::7::4::86400\n")
    with pytest.warns(UserWarning, match="1 of the 2 users"):
        load_movielens(folder)
    (folder / "ratings-b.dat.xz").write_bytes(lzma.compress(b"1::7::4\n2::9::3\n"))
    assert load_movielens(folder).X.shape == (2, 2)
    (folder / "ratings-c.dat").write_text("2::7::1\n")
    with pytest.raises(ValueError, match=r"none of .* holds all"):
        load_movielens(folder)


def test_what_is_not_movielens_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError):
        load_movielens(tmp_path / "absent")
    with pytest.raises(ValueError, match="not a MovieLens data set"):
        load_movielens(tmp_path)
    folder = write(tmp_path / "a", "1m")
    with pytest.raises(ValueError, match="use read_interactions"):
        load_movielens(folder / "ratings.dat")
    (folder / "ratings.dat").write_text("1::7::4::86400\n2::9")
    with pytest.raises(ValueError, match=r"ratings\.dat is not as"):
        load_movielens(folder)
    write(tmp_path / "b", "csv")
    with pytest.raises(ValueError, match="several data sets"):
        load_movielens(tmp_path)


@pytest.mark.parametrize(
    ("name", "shape", "n_users", "n_items", "n_genres"),
    [
        ("ml-100k", (100_000, 3), 943, 1682, 19),
        ("ml-1m", (1_000_209, 2), 6040, 3883, 18),
        ("ml-latest-small", (100_836, 3), 610, 9742, 19),
    ],
)
def test_real_movielens(data_dir, name, shape, n_users, n_items, n_genres):
    data = load_movielens(data_dir / name)
    assert (data.X.shape, len(data.users), len(data.items)) == (shape, n_users, n_items)
    assert len(data.genres) == n_genres
    assert data.items["title"].str.contains("Misérables").any()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A zip, served on loopback, that stands in for the download."""
    folder = write(tmp_path / "site" / "ml-100k", "100k")
    shutil.make_archive(folder, "zip", folder)
    archive = folder.with_suffix(".zip")
    monkeypatch.setitem(
        _movielens._SHA256, "100k", hashlib.sha256(archive.read_bytes()).hexdigest()
    )
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=folder.parent)
    with TCPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(_movielens, "_URL", f"http://127.0.0.1:{server.server_address[1]}")
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield archive
        server.shutdown()


def test_fetch_downloads_once(served, tmp_path, monkeypatch):
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "home"))
    assert len(fetch_movielens().X) == 2
    served.unlink()
    assert len(fetch_movielens().X) == 2
    (tmp_path / "home" / "movielens" / "ml-100k.zip").write_bytes(b"damaged")
    with pytest.raises(OSError, match="Delete it"):
        fetch_movielens()


@pytest.mark.parametrize("fault", ["offline", "cut short", "interrupted"])
def test_a_failed_fetch_leaves_no_file(served, tmp_path, monkeypatch, fault):
    def interrupt(response, file):
        file.write(served.read_bytes()[:10])
        raise KeyboardInterrupt

    if fault == "offline":
        served.unlink()
        expected = pytest.raises(OSError, match=r"by hand and save it as .*home.movielens.ml-100k")
    elif fault == "cut short":
        served.write_bytes(served.read_bytes()[:-1])
        expected = pytest.raises(OSError, match="SHA-256")
    else:
        monkeypatch.setattr(_movielens, "copyfileobj", interrupt)
        expected = pytest.raises(KeyboardInterrupt)
    with expected:
        fetch_movielens(data_home=tmp_path / "home")
    assert list((tmp_path / "home" / "movielens").iterdir()) == []


def test_a_stalled_server_is_given_up_on(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(_movielens, "_TIMEOUT", 0.05)
    # It takes connections, and never answers.
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setattr(_movielens, "_URL", f"http://127.0.0.1:{server.getsockname()[1]}")
        with pytest.raises(OSError, match=r"timed out.* by hand"):
            fetch_movielens(data_home=tmp_path)
    assert list((tmp_path / "movielens").iterdir()) == []
