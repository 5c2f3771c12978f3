"""The MovieLens data sets of GroupLens, from disk or from their site."""

import csv
import hashlib
import http.client
import io
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from shutil import copyfileobj
from typing import Literal, TypeVar
from urllib.request import urlopen

import numpy as np
import pandas as pd
from sklearn.datasets import get_data_home
from sklearn.utils import Bunch

from sklearn_recsys._io.contents import decode
from sklearn_recsys._io.files import unpack
from sklearn_recsys._utils.messages import warn
from sklearn_recsys._utils.params import check_choice
from sklearn_recsys.datasets._bunch import Dataset

_URL = "https://files.grouplens.org/datasets/movielens"
# The seconds that the server may stay silent.
_TIMEOUT = 60
_SHA256 = {
    "100k": "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
    "1m": "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
    "latest-small": "696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436",
    "20m": "96f243c338a8665f6bcc89c53edf6ee39162a846940de6b7c8c48aeada765ff3",
    "25m": "8b21cfb7eb1706b4ec0aac894368d90acf26ebdfb6aced3ebd4ad5bd1eb9c6aa",
}
# Each layout's files of items, ratings and users, and its separator of ratings.
_LAYOUTS = {
    "u.item": ("u.data", "u.user", "\t"),
    "movies.dat": ("ratings.dat", "users.dat", "::"),
    "movies.csv": ("ratings.csv", None, ","),
}
_GENRES_100K = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy "
    "Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western"
)
_File = Path | zipfile.Path
_T = TypeVar("_T")


def fetch_movielens(
    name: Literal["100k", "1m", "latest-small", "20m", "25m"] = "100k",
    *,
    data_home: str | os.PathLike | None = None,
) -> Bunch:
    """Download a MovieLens data set, unless it is already there, and load it.

    The data is GroupLens's, under the terms in the README inside the zip.

    Parameters
    ----------
    name : {"100k", "1m", "latest-small", "20m", "25m"}, default="100k"
        The data set.
    data_home : path, optional
        The zip is kept in its folder ``movielens``. By default it is scikit-learn's data home.

    Returns
    -------
    data : Bunch
        As from `load_movielens`.

    Examples
    --------
    >>> from sklearn_recsys.datasets import fetch_movielens
    >>> fetch_movielens("100k").X.shape  # doctest: +SKIP
    (100000, 3)
    """
    check_choice("name", name, list(_SHA256))
    target = Path(get_data_home(data_home), "movielens", f"ml-{name}.zip")
    url = f"{_URL}/{target.name}"
    if target.exists():
        _verify(target, name, str(target), "Delete it to download it again")
        return load_movielens(target)
    target.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        partial = Path(scratch, target.name)
        try:
            with urlopen(url, timeout=_TIMEOUT) as response, partial.open("wb") as file:
                copyfileobj(response, file)
        except (OSError, http.client.HTTPException) as error:
            raise OSError(
                f"Could not download {url} ({error}). Download it by hand and save it as {target}."
            ) from error
        _verify(partial, name, f"The download of {url}", "Try again")
        partial.replace(target)
    return load_movielens(target)


def _verify(path: Path, name: str, what: str, remedy: str) -> None:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if digest != _SHA256[name]:
        raise OSError(
            f"{what} has the SHA-256 {digest}, not {_SHA256[name]}: it is damaged, or another "
            f"edition. {remedy}, or pass a zip that you trust to load_movielens."
        )


def load_movielens(path: str | os.PathLike) -> Bunch:
    """Load a MovieLens data set from a folder or a zip.

    Parameters
    ----------
    path : path
        A folder or zip in the layout of 100K (``u.data``), of 1M and 10M (``ratings.dat``) or of
        the later sets (``ratings.csv``). Its files may be compressed. If no ratings file has the
        usual name, the one among ``ratings*`` that holds all the pairs of the others is read.

    Returns
    -------
    data : Bunch
        X : DataFrame with `user`, `item` and, if the file has times, `time` (UTC).
        y : ndarray of float, the ratings.
        items : DataFrame indexed by `item`, with `title`, `year`, `genres` (as ``"A|B"``) and
        one 0/1 column a genre.
        users : DataFrame indexed by `user`, with `age`, `gender`, `occupation` and `zip_code`
        where the data set has them.
        genres : list of the names of the 0/1 columns.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_recsys.datasets import load_movielens
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "ratings.dat").write_text("1::7::4::978300000")
    ...     _ = pathlib.Path(folder, "movies.dat").write_text("7::The Reef (1999)::Drama|War")
    ...     data = load_movielens(folder)
    >>> data.y, data.genres
    (array([4.]), ['Drama', 'War'])
    """
    path = Path(path).expanduser()
    if path.is_dir():
        return _load(path)
    try:
        with zipfile.ZipFile(path) as archive:
            return _load(zipfile.Path(archive))
    except (zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"path must be a MovieLens folder or zip; got {str(path)!r} ({error}). "
            "For a single file of ratings, use read_interactions."
        ) from error


def _load(root: _File) -> Bunch:
    found = _layouts(root) or [
        layout for child in root.iterdir() if child.is_dir() for layout in _layouts(child)
    ]
    if not found:
        raise ValueError(f"{root} is not a MovieLens data set: it has no {' or '.join(_LAYOUTS)}.")
    if len(found) > 1:
        names = ", ".join(sorted(str(files[layout]) for layout, files in found))
        raise ValueError(f"{root} holds several data sets ({names}). Pass the folder of one.")
    layout, files = found[0]
    ratings_name, users_name, sep = _LAYOUTS[layout]

    X = _find_ratings(files, ratings_name, sep, root)
    y = X.pop("rating").to_numpy(np.float64, copy=True)
    items = _parse(files[layout], lambda data: _items(data, layout))
    if users_name in files:
        users = _parse(files[users_name], lambda data: _users(data, layout))
        if absent := (~users.index.isin(X["user"].unique())).sum():
            warn(
                f"{absent} of the {len(users)} users in {files[users_name]} have no rating, "
                "so the ratings file is only a part of the data set."
            )
    else:
        users = pd.DataFrame(index=pd.Index(np.sort(X["user"].unique()), name="user"))
    return Dataset(X=X, y=y, items=items, users=users, genres=list(items.columns[3:]))


def _layouts(folder: _File) -> list[tuple[str, dict[str, _File]]]:
    files = {re.sub(r"\.(gz|bz2|xz)$", "", file.name): file for file in folder.iterdir()}
    return [(layout, files) for layout in _LAYOUTS if layout in files]


def _parse(file: _File, parser: Callable[[bytes], _T]) -> _T:
    try:
        return parser(decode(unpack(io.BufferedReader(io.BytesIO(file.read_bytes())))).encode())
    except ValueError as error:
        raise ValueError(f"{file} is not as MovieLens publishes it: {error}") from error


def _find_ratings(files: dict[str, _File], name: str, sep: str, root: _File) -> pd.DataFrame:
    stem, suffix = name.split(".")
    similar = sorted(other for other in files if re.fullmatch(rf"{stem}\W.*\.{suffix}", other))
    names = [name] if name in files else similar
    if not names:
        raise ValueError(f"{root} has no {name}. Unpack or download the data set again.")
    frames = [_parse(files[other], lambda data: _ratings(data, sep)) for other in names]
    whole = max(frames, key=lambda frame: frame.shape)
    for frame in frames:
        if frame is not whole and not _pairs(frame).isin(_pairs(whole)).all():
            raise ValueError(
                f"{root} has no {name}, and none of {', '.join(names)} holds all the ratings. "
                f"Rename the one that you want to {name}."
            )
    return whole


def _pairs(frame: pd.DataFrame) -> pd.Series:
    return frame["user"] * 2**32 + frame["item"]


def _ratings(data: bytes, sep: str) -> pd.DataFrame:
    # pandas' fast parser takes only separators of one character.
    frame = pd.read_csv(
        io.BytesIO(data.replace(b"::", b":")),
        sep=sep[0],
        header=None,
        skiprows=0 if data[:1].isdigit() else 1,
        dtype={0: np.int64, 1: np.int64, 2: np.float64, 3: np.int64},
        na_filter=False,
    )
    if frame.shape[1] not in (3, 4):
        raise ValueError(f"it has {frame.shape[1]} columns, not user, item, rating and time.")
    frame.columns = ["user", "item", "rating", "time"][: frame.shape[1]]
    if "time" in frame:
        frame["time"] = frame["time"].to_numpy().astype("datetime64[s]")
    return frame


def _fields(data: bytes, layout: str, names: list[str]) -> pd.DataFrame:
    """A side table as text, indexed by the integers of its first column."""
    frame = pd.read_csv(
        io.BytesIO(data),
        sep={"u.item": "|", "movies.dat": "::", "movies.csv": ","}[layout],
        header=0 if layout == "movies.csv" else None,
        quoting=csv.QUOTE_MINIMAL if layout == "movies.csv" else csv.QUOTE_NONE,
        engine="python" if layout == "movies.dat" else "c",
        dtype=str,
        na_filter=False,
    )
    return frame.set_axis(names, axis=1).astype({names[0]: np.int64}).set_index(names[0])


def _items(data: bytes, layout: str) -> pd.DataFrame:
    if layout == "u.item":
        genres = _GENRES_100K.split()
        table = _fields(data, layout, ["item", "title", "released", "video", "url", *genres])
        flags = table[genres].astype(np.int64)
        table["genres"] = ["|".join(flags.columns[row == 1]) for row in flags.to_numpy()]
    else:
        table = _fields(data, layout, ["item", "title", "genres"])
        table["genres"] = table["genres"].replace("(no genres listed)", "")
        flags = (
            table["genres"].str.get_dummies("|").drop(columns="", errors="ignore").astype(np.int64)
        )
    title = table["title"].str.strip()
    year = pd.to_numeric(title.str.extract(r".*\((\d{4})[-–\d]*\)", expand=False)).astype("Int64")
    return pd.DataFrame({"title": title, "year": year, "genres": table["genres"]}).join(flags)


def _users(data: bytes, layout: str) -> pd.DataFrame:
    columns = ["age", "gender", "occupation", "zip_code"]
    if layout == "u.item":
        return _fields(data, layout, ["user", *columns]).astype({"age": np.int64})
    table = _fields(data, layout, ["user", "gender", "age", "occupation", "zip_code"])
    return table[columns].astype({"age": np.int64, "occupation": np.int64})
