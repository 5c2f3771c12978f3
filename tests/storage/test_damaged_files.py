"""A damaged, foreign or newer file is refused, and is safe to open."""

import io
import pickle
import subprocess
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from model_files import (
    HISTORY,
    assert_refused,
    attributes,
    member_of,
    npy,
    rewrite,
)
from pandas.testing import assert_frame_equal

from sklearn_recsys import WALS, load
from sklearn_recsys._storage.archive import FORMAT


def test_a_truncated_file_is_an_error(saved):
    content = saved.read_bytes()
    for size in [10, 60, *np.linspace(100, len(content) - 1, 30).astype(int)]:
        saved.write_bytes(content[:size])
        assert_refused(saved, "truncated")


def test_a_flipped_bit_never_gives_another_model(saved):
    content, lists, refused = saved.read_bytes(), load(saved).recommend(), 0
    for at in np.random.default_rng(0).integers(len(content), size=150):
        saved.write_bytes(content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        try:
            model = load(saved)
        except ValueError:
            refused += 1
        else:
            assert_frame_equal(model.recommend(), lists, check_exact=True)
    assert refused > 100


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"", "empty"), (b"user,item\n1,2\n", "not a model"), (pickle.dumps(WALS()), "pickle")],
    ids=["empty", "csv", "pickle"],
)
def test_a_foreign_file_is_an_error(content, words, path):
    path.write_bytes(content)
    assert_refused(path, words)


def test_a_newer_format_says_to_upgrade(saved):
    rewrite(saved, lambda header: header.update(format=FORMAT + 1, model="anything"))
    with pytest.raises(ValueError, match=f"format {FORMAT + 1}.*Upgrade"):
        load(saved)


class _Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_runs_no_code(saved):
    from skops.io import dumps

    original, marker = saved.read_bytes(), saved.with_name("ran")
    member, _ = member_of(saved, "user_ids_")
    rewrite(saved, members={member: npy(np.array([_Touches(marker)], object))})
    assert_refused(saved, "damaged")
    assert not marker.exists()

    def add_function(header):
        array = {"type": "array", "number": header["arrays"]}
        attributes(header)["extra_"] = {"type": "skops", "skops": array}
        members[f"{header['arrays']}.npy"] = npy(np.frombuffer(dumps(subprocess.run), np.uint8))
        header["arrays"] += 1

    saved.write_bytes(original)
    members = {"spare": b""}
    rewrite(saved, add_function, members)
    assert_refused(saved, "Untrusted")

    saved.write_bytes(original)
    rewrite(saved, lambda header: attributes(header).update(recommend=1))
    assert_refused(saved, "would hide")


def test_a_small_file_cannot_ask_for_much_memory(saved):
    original, (member, _) = saved.read_bytes(), member_of(saved, "user_factors_")
    claim = io.BytesIO()
    shape = {"descr": "<f4", "fortran_order": False, "shape": (2**28,)}
    np.lib.format.write_array_header_1_0(claim, shape)
    many = {"type": "range", "start": 0, "stop": 10**8, "step": 1}
    for options in [
        {"members": {member: claim.getvalue()}},
        {"members": {member: npy(np.zeros(2**23))}, "compression": zipfile.ZIP_DEFLATED},
        {"change": lambda header: attributes(header).update(x_={"type": "tuple", "items": many})},
    ]:
        saved.write_bytes(original)
        rewrite(saved, **options)
        tracemalloc.start()
        try:
            assert_refused(saved, "damaged")
            assert tracemalloc.get_traced_memory()[1] < 2**22
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize(
    ("names", "spoil", "words"),
    [
        (["item_factors_"], lambda a: a[:-1], "item_factors_ has the shape"),
        (["user_factors_"], lambda a: a * np.nan, "NaN"),
        (["user_ids_"], lambda a: a[::-1], "not sorted"),
        ([*HISTORY, "indices"], lambda a: a + 1000, "index outside"),
        ([*HISTORY, "indptr"], lambda a: a * 2, "row pointers"),
    ],
)
def test_inconsistent_arrays_never_reach_a_kernel(names, spoil, words, saved):
    member, array = member_of(saved, *names)
    rewrite(saved, members={member: npy(spoil(array))})
    assert_refused(saved, words)
