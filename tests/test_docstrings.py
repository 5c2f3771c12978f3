"""The docstring of every public name lists the parameters of its signature."""

import ast
import importlib
import inspect
import pkgutil
import re

import pytest

import sklearn_recsys


def public_callables():
    names = [info.name for info in pkgutil.iter_modules(sklearn_recsys.__path__)]
    public = [f"sklearn_recsys.{name}" for name in names if not name.startswith("_")]
    found = {}
    for module in [sklearn_recsys, *map(importlib.import_module, public)]:
        for value in filter(callable, (getattr(module, name) for name in module.__all__)):
            found[f"{module.__name__}.{value.__name__}"] = value
            members = (
                inspect.getmembers(value, inspect.isfunction) if isinstance(value, type) else []
            )
            for name, method in members:
                if not name.startswith("_") and method.__module__.startswith("sklearn_recsys"):
                    found[method.__qualname__] = method
    return found


def documented(docstring):
    """The names in the section "Parameters", each with the text after its colon."""
    section = re.search(r"^Parameters\n-+\n(.*?)(?:\n\n|\Z)", docstring, re.MULTILINE | re.DOTALL)
    lines = [line for line in (section[1] if section else "").split("\n") if line[:1].strip()]
    entries = (line.partition(" : ") for line in lines)
    return {name.lstrip("*"): text for names, _, text in entries for name in names.split(", ")}


PUBLIC = public_callables()


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_matches_its_signature(name):
    value = PUBLIC[name]
    parameters = dict(inspect.signature(value).parameters)
    parameters.pop("self", None)
    docstring = inspect.getdoc(value)
    assert docstring
    listed = documented(docstring)
    # A method that needs only a sentence or two may leave the section out.
    if listed or "Examples\n" in docstring:
        assert sorted(listed) == sorted(parameters)
    for key, text in listed.items():
        if stated := re.search(r"""default=(None|True|False|"[^"]*"|-?[\d.e-]+)$""", text):
            assert ast.literal_eval(stated[1]) == parameters[key].default, key
