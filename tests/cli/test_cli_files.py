"""Who can read the files that the commands write, and commands that write the same file."""

import errno
import os
import shutil
import stat
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from command_line import saved

from sklearn_recsys import MostPopular, load, save
from sklearn_recsys._cli import main
from sklearn_recsys._utils.atomic import as_private_as, replacing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs modes and owners")
as_root = pytest.mark.skipif(sys.platform == "win32" or os.geteuid(), reason="changes owners")


@pytest.fixture(autouse=True)
def _usual_files(cli):
    umask = os.umask(0o022)
    os.chmod("log.csv", 0o644)
    Path("new.csv").write_text("user,item,rating\n900,3,1\n")
    Path("stock.csv").write_text("item\n3\n4\n")
    Path("texts.txt").write_text("red apple\ngreen apple\nfast car\nslow car\n")
    saved(MostPopular())
    yield
    os.umask(umask)


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def owners(path):
    return os.stat(path).st_uid, os.stat(path).st_gid


@contextmanager
def acting_as(user, group):
    os.setresgid(group, group, 0)
    os.setresuid(user, user, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)


@pytest.mark.filterwarnings("ignore:The mode of")
@pytest.mark.parametrize(
    ("command", "private"),
    [
        ("fit log.csv --model MostPopular -o out.csv", "log.csv"),
        ("update m new.csv -o out.csv", "m"),
        ("update m new.csv -o out.csv", "new.csv"),
        ("recommend m -o out.csv", "m"),
        ("recommend m --items stock.csv -o out.csv", "stock.csv"),
        ("topics texts.txt --topics 2 -o out.csv", "texts.txt"),
        ("topics texts.txt --topics 2 --save out.csv", "texts.txt"),
    ],
)
def test_an_output_is_no_more_readable_than_any_input(cli, command, private):
    cli(command)
    assert mode("out.csv") == 0o644
    os.chmod(private, 0o640)
    assert "from 0644 to 0640" in cli(command)[1]
    os.chmod(private, 0o600)
    os.remove("out.csv")
    cli(command)
    assert mode("out.csv") == 0o600


@pytest.mark.parametrize("name", ["m", "fresh"])
def test_a_draft_is_private_from_the_start(name):
    os.chmod("m", 0o600)
    with as_private_as(["m"]), replacing(name, "b") as file:
        assert mode(file.name) == 0o600


@as_root
def test_another_group_gets_nothing(cli):
    os.chown("m", 0, 4321)
    os.chmod("m", 0o640)
    cli("recommend m -o out.csv")
    assert mode("out.csv") == 0o600


@as_root
def test_a_replaced_file_keeps_its_owner_group_and_mode(cli):
    os.chown("m", 1234, 4321)
    os.chmod("m", 0o640)
    cli("update m new.csv -o m")
    save(load("m"), "m")
    assert (owners("m"), mode("m")) == ((1234, 4321), 0o640)


@as_root
@pytest.mark.parametrize("folder_mode", [0o777, 0o755])
def test_a_colleague_writes_a_file_without_taking_it(folder_mode, monkeypatch):
    os.chmod(".", folder_mode)
    os.chown("m", 1234, 4321)
    os.chmod("m", 0o660)
    # The folders above this one are closed to other users.
    monkeypatch.setattr(Path, "resolve", lambda path: path)
    with acting_as(1235, 4321), replacing("m", "t") as file:
        file.write("new")
    assert (Path("m").read_text(), owners("m"), mode("m")) == ("new", (1234, 4321), 0o660)


@pytest.fixture
def _mounted(monkeypatch):
    def busy(*paths):
        raise OSError(errno.EBUSY, "Device or resource busy")

    monkeypatch.setattr(Path, "replace", busy)


@pytest.mark.usefixtures("_mounted")
def test_a_file_that_is_a_mount_is_written(cli):
    names = sorted(os.listdir())
    cli("update m new.csv -o m")
    assert 900 in load("m").user_ids_
    save(MostPopular().fit([("ann", "tea")]), "m")
    assert load("m").user_ids_.tolist() == ["ann"]
    assert sorted(os.listdir()) == names


@pytest.mark.usefixtures("_mounted")
def test_a_mount_whose_disk_fills_is_as_it_was(cli, monkeypatch):
    before, copy = Path("m").read_bytes(), shutil.copyfileobj

    def fill(source, target):
        if str(source.name).endswith(".part"):
            target.write(b"x" * (len(before) + 10))
            raise OSError(errno.ENOSPC, "No space left on device")
        copy(source, target)

    monkeypatch.setattr(shutil, "copyfileobj", fill)
    assert "m: No space left" in cli("update m new.csv -o m", code=1)[1]
    assert Path("m").read_bytes() == before


@pytest.mark.parametrize(
    ("other", "users"),
    [
        ("update link more.csv -o ./link", {900, 901}),
        ("fit more.csv --model MostPopular -o link", {901}),
    ],
)
def test_commands_on_one_file_take_turns(monkeypatch, other, users):
    Path("more.csv").write_text("user,item,rating\n901,3,1\n")
    os.symlink("m", "link")
    names, update = sorted(os.listdir()), MostPopular.partial_fit
    second = threading.Thread(target=main, args=[other.split()])

    def slow(*args, **options):
        if second.ident is None:
            second.start()
            second.join(0.5)
        return update(*args, **options)

    monkeypatch.setattr(MostPopular, "partial_fit", slow)
    # Two commands in one process would restore each other's filters of warnings out of order.
    monkeypatch.setattr("sklearn_recsys._cli.one_line_warnings", threading.Lock)
    assert main(["update", "m", "new.csv", "-o", "m"]) == 0
    second.join()
    assert {900, 901} & set(load("m").user_ids_) == users
    assert sorted(os.listdir()) == names


def test_no_message_shows_other_users(cli):
    model = saved(MostPopular(), [("secret-1", "tea"), ("secret-2", "jam")], None)
    Path("bans.csv").write_text("user,item\nsecret-3,tea\n")
    told = cli("recommend m --user nobody")[1]
    told += cli("recommend m --exclude-pairs bans.csv", code=1)[1]
    Path("bans.csv").write_text("user,item\nsecret-1,tea\nsecret-3,tea\n")
    told += cli("recommend m --user secret-1 --exclude-pairs bans.csv")[1]
    with pytest.raises(ValueError, match="user ids are strings") as error:
        model.recommend(7)
    with pytest.warns(UserWarning, match="none of the model's users") as warned:
        model.recommend(exclude_pairs={"nobody": ["tea"]})
    assert "secret" not in f"{told} {error.value} {warned[0].message}"
