"""The rules of docs/internals.md on how the package is laid out."""

import ast
import re
from collections import Counter
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import pytest

import sklearn_recsys
from sklearn_recsys import _io
from sklearn_recsys._storage.estimators import ESTIMATORS
from sklearn_recsys.model_selection import LeaveLastOut, PerUserKFold, TimeSplit

ROOT = Path(sklearn_recsys.__file__).parent
FILES = sorted(ROOT.rglob("*.py"))
LAYERS = [
    "_kernels",
    "_utils",
    "_data",
    "model_selection",
    "_io",
    "_lists",
    "_solvers",
    "_backend",
    "_base",
    "_unwrap",
    "_evaluation",
    "_factors",
    "_models",
    "_skwic",
]


def parts(file):
    return file.relative_to(ROOT).with_suffix("").parts


def package(path):
    """The first part of a module's path. The backtest fits models, so it is of the top layer."""
    return "backtest" if tuple(path[:2]) == ("_evaluation", "backtest") else path[0]


def layer(name):
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


@cache
def all_nodes(file):
    return list(ast.walk(ast.parse(file.read_text("utf-8"))))


def nodes(file, kind):
    return [node for node in all_nodes(file) if isinstance(node, kind)]


def import_paths(file):
    """The full dotted name of everything that a file imports."""
    parent = ".".join(["sklearn_recsys", *parts(file)[:-1]])
    names = [alias.name for node in nodes(file, ast.Import) for alias in node.names]
    for node in nodes(file, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), parent)
        names += [f"{module}.{alias.name}" for alias in node.names]
    return names


def imported(file):
    """The package of each import from `sklearn_recsys`."""
    names = import_paths(file)
    return {package(name.split(".")[1:]) for name in names if name.startswith("sklearn_recsys.")}


@pytest.mark.parametrize("name", LAYERS)
def test_imports_run_one_way(name):
    files = [file for file in FILES if package(parts(file)) == name]
    assert files
    upward = {(file.name, n) for file in files for n in imported(file) if layer(n) > layer(name)}
    assert not upward


def test_the_root_has_few_private_modules():
    assert len(list(ROOT.glob("_[!_]*.py"))) <= 4


def test_only_the_models_reach_their_private_parts():
    inside = [
        file for file in FILES if parts(file)[0] in ("_base", "_factors", "_models", "_skwic")
    ]
    stored = {
        node.attr
        for file in inside
        for node in nodes(file, ast.Attribute)
        if isinstance(node.ctx, ast.Store)
    }
    classes = [*ESTIMATORS.values(), TimeSplit, LeaveLastOut, PerUserKFold]
    ours = [base for cls in classes for base in cls.__mro__ if "recsys" in base.__module__]
    names = stored.union(*map(vars, ours))
    private = {name for name in names if re.match("_[a-zA-Z]", name)}
    assert {"_training", "_offsets", "_lists", "_get_state", "_READS_ORDER"} <= private
    found = {(file.name, name) for file in set(FILES) - set(inside) for name in reached(file)}
    assert not {(file, name) for file, name in found if name in private}


def reached(file):
    """The attributes of other objects than `self` that a file names, also through `getattr`."""
    for node in nodes(file, ast.Attribute):
        if getattr(node.value, "id", None) != "self":
            yield node.attr
    for node in nodes(file, ast.Call):
        if getattr(node.func, "id", None) in ("getattr", "hasattr", "setattr"):
            yield getattr(node.args[1], "value", None)


def test_the_dask_side_names_no_model():
    files = [file for file in FILES if parts(file)[:2] == ("_backend", "dask")]
    assert files
    model = re.compile("|".join([*ESTIMATORS, "[hH]ybrid"]))
    assert not {
        (file.name, name) for file in files for name in model.findall(file.read_text("utf-8"))
    }


def test_only_the_storage_knows_a_formats_number():
    number = re.compile(r"(?i:format)s?[ _]?\d|\bFORMAT\b")
    knowing = {parts(file)[0] for file in FILES if number.search(file.read_text("utf-8"))}
    assert knowing == {"_storage"}


def test_no_two_classes_share_a_name():
    names = Counter(node.name for file in FILES for node in nodes(file, ast.ClassDef))
    assert not [name for name, n in names.items() if n > 1 and not name.startswith("_")]


def test_the_command_line_uses_only_what_the_reader_exports():
    reader = _io.__name__ + "."
    names = {name for file in FILES if parts(file)[0] == "_cli" for name in import_paths(file)}
    used = {name.removeprefix(reader) for name in names if f"{name}.".startswith(reader)}
    assert used == set(_io.__all__)
