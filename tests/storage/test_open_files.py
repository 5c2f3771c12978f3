"""save and load on a file that the caller has opened."""

import gzip
import io
import tempfile
import zipfile

import fsspec
import pytest

from sklearn_recsys import WALS, load, save
from sklearn_recsys._storage import streams


class Pipe(io.RawIOBase):
    """Cannot seek, and passes a few bytes at a time."""

    def __init__(self, content=b""):
        self.held = io.BytesIO(content)

    def readable(self):
        return True

    writable = readable

    def readinto(self, buffer):
        return self.held.readinto(memoryview(buffer)[:13])

    def write(self, block):
        return self.held.write(block[:1000])


def content_of(model):
    file = io.BytesIO()
    save(model, path=file)
    return file.getvalue()


@pytest.mark.parametrize("in_memory", [100, 2**20])
def test_a_pipe_carries_the_same_bytes_as_a_path(saved, monkeypatch, in_memory):
    monkeypatch.setattr(streams, "_IN_MEMORY", in_memory)
    source, target = Pipe(saved.read_bytes()), Pipe()
    model = load(path=source)
    save(model, target)
    assert model.recommend().equals(load(saved).recommend())
    assert target.held.getvalue() == saved.read_bytes()
    assert (source.closed, target.closed) == (False, False)


@pytest.mark.parametrize("before", [b"", b"an envelope"])
@pytest.mark.parametrize("mode", ["wb", "ab"])
@pytest.mark.parametrize(
    "opener", [open, gzip.open, fsspec.filesystem("file").open, fsspec.filesystem("memory").open]
)
def test_a_file_is_used_from_where_it_stands_and_stays_open(saved, opener, mode, before):
    name = str(saved.with_name("other"))
    with opener(name, mode) as file:
        file.write(before)
        save(load(saved), file)
        assert not file.closed
    with opener(name, "rb") as file:
        assert file.read() == before + saved.read_bytes()
        file.seek(len(before))
        assert content_of(load(file)) == saved.read_bytes()
        assert not file.closed


def test_a_member_of_a_zip_and_a_temporary_file(saved):
    with tempfile.NamedTemporaryFile() as file:
        save(load(saved), file)
        assert content_of(load(file.name)) == saved.read_bytes()
    with zipfile.ZipFile(io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open("model", "w") as file:
            save(load(saved), file)
        assert content_of(load(archive.open("model"))) == saved.read_bytes()


def test_a_file_that_cannot_be_used_is_refused_untouched(saved):
    model, before = load(saved), saved.read_bytes()
    for call, other in [(load, "ab"), (lambda file: save(model, file), "rb")]:
        with saved.open("r+") as file, pytest.raises(TypeError, match="open for text"):
            call(file)
        with saved.open(other) as file, pytest.raises(ValueError, match="not open to"):
            call(file)
        with pytest.raises(ValueError, match="closed"):
            call(file)
        with pytest.raises(TypeError, match="open binary file; got a NoneType"):
            call(None)
    with saved.open("r+b") as file, pytest.raises(ValueError, match="not fitted"):
        save(WALS(), file)
    with pytest.raises(TypeError, match=r"io\.BytesIO"):
        load(before)
    assert saved.read_bytes() == before


def test_what_is_not_one_whole_model_is_refused(saved):
    file = io.BytesIO()
    save(load(saved), file)
    with pytest.raises(ValueError, match=r"^The file .* seek\(0\)"):
        load(file)
    save(load(saved).set_params(w0=0.5), file)
    file.seek(0)
    with pytest.raises(ValueError, match="several models"):
        load(file)
    with pytest.raises(ValueError, match="truncated"):
        load(Pipe(saved.read_bytes()[:-30]))
