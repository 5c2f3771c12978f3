"""Helpers of the storage tests, with all that they know of the layout of a model file."""

import io
import json
import zipfile

import numpy as np
import pytest

from sklearn_recsys import load, save
from sklearn_recsys._storage.archive import HEADER

# Where the header keeps the array of each user's items.
HISTORY = ["history"]


def reloaded(model, path):
    save(model, path)
    return load(path)


def public_attributes(model):
    return {name for name in vars(model) if not name.startswith("_")}


def assert_refused(path, words):
    """pytest names a folder after its test, so the words must not be found in the path."""
    with pytest.raises(ValueError) as caught:  # noqa: PT011
        load(path)
    assert words in str(caught.value).replace(str(path), "")


def header_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(HEADER))


def attributes(header):
    return header["model"]["attributes"]["values"]


def tags_in(node):
    if isinstance(node, list):
        return set().union(*map(tags_in, node))
    if not isinstance(node, dict):
        return set()
    fields = node["values"] if node["type"] == "names" else node
    return {node["type"]} | tags_in(list(fields.values()))


def member_of(path, *names):
    """The name in the zip, and the content, of the array that these names lead to."""
    header = header_of(path)
    node = {"values": attributes(header) | header["model"]["state"]["values"]}
    for name in names:
        node = node["values"][name]
    member = f"{node['number']}.npy"
    with zipfile.ZipFile(path) as archive:
        return member, np.load(io.BytesIO(archive.read(member)))


def rewrite(path, change=lambda header: None, members=None, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(contents[HEADER])
    change(header)
    contents |= {HEADER: json.dumps(header)} | (members or {})
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()
