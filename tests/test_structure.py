"""The rules of docs/development.md on how the package is laid out."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import sklearn_recsys
from sklearn_recsys import _io

ROOT = Path(sklearn_recsys.__file__).parent
FILES = sorted(ROOT.rglob("*.py"))
LAYERS = [
    "_kernels",
    "_utils",
    "_data",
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


def nodes(file, kind):
    return [node for node in ast.walk(ast.parse(file.read_text("utf-8"))) if isinstance(node, kind)]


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


def test_only_the_models_read_their_private_attributes():
    inside = [
        file for file in FILES if parts(file)[0] in ("_base", "_factors", "_models", "_skwic")
    ]
    private = {
        node.attr
        for file in inside
        for node in nodes(file, ast.Attribute)
        if node.attr.startswith("_") and isinstance(node.ctx, ast.Store)
    } - {"__dict__"}
    assert {"_training", "_offsets"} <= private
    found = {
        (file.name, node.attr)
        for file in set(FILES) - set(inside)
        for node in nodes(file, ast.Attribute)
        if node.attr in private and getattr(node.value, "id", None) != "self"
    }
    assert not found


def test_the_command_line_uses_only_what_the_reader_exports():
    reader = _io.__name__ + "."
    names = {name for file in FILES if parts(file)[0] == "_cli" for name in import_paths(file)}
    used = {name.removeprefix(reader) for name in names if f"{name}.".startswith(reader)}
    assert used == set(_io.__all__)
