"""Sphinx's settings. The API reference and the list of pages are made here at each build."""

import importlib
import inspect
import pkgutil
import re
import shutil
from pathlib import Path

from docutils import nodes
from sphinx.transforms import SphinxTransform

import sklearn_recsys

DOCS = Path(__file__).parent

project = html_title = "sklearn-recsys"
release = sklearn_recsys.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
html_theme = "furo"
html_show_copyright = False
smartquotes = False
myst_heading_anchors = 4
# The docstrings put code between single backticks.
default_role = "code"
# The docstrings give each type in words, and the annotations' aliases would be spelled out.
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "inherited-members": True}
autosummary_generate = False
numpydoc_class_members_toctree = False
toc_object_entries_show_parents = "hide"


def _public_modules():
    yield sklearn_recsys
    for found in pkgutil.iter_modules(sklearn_recsys.__path__):
        if not found.name.startswith("_"):
            yield importlib.import_module(f"sklearn_recsys.{found.name}")


def _write_reference(app):
    """One page for each name in the `__all__` of a public module, and their index."""
    folder = DOCS / "api"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    index = [_heading("API reference", "=")]
    for module in _public_modules():
        index += [_heading(module.__name__, "-"), module.__doc__.splitlines()[0], ""]
        current = f".. currentmodule:: {module.__name__}\n"
        index += [current, ".. autosummary::\n   :toctree:\n   :signatures: none\n"]
        for name in module.__all__:
            kind = "class" if inspect.isclass(getattr(module, name)) else "function"
            page = [_heading(name, "="), current, f".. auto{kind}:: {name}\n"]
            (folder / f"{module.__name__}.{name}.rst").write_text("\n".join(page), "utf-8")
            index.append(f"   {name}")
        index.append("")
    (folder / "index.rst").write_text("\n".join(index), "utf-8")


def _heading(title, rule):
    return f"{title}\n{rule * len(title)}\n"


def _list_pages(app, page, source):
    """The sidebar has a group for each of the README's tables of pages, under its heading."""
    if page == "index":
        readme = (DOCS.parent / "README.md").read_text("utf-8").partition("## Documentation")[2]
        for caption, rows in re.findall(r"(?m)^\| (.+?) \|.*\n((?:\|.*\n)+)", readme):
            pages = re.findall(r"\]\(docs/([\w-]+)\.md", rows)
            if caption == "Reference":
                pages.insert(0, "api/index")
            lines = ["```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```"]
            source[0] += "\n" + "\n".join(lines) + "\n"


def _unlink_foreign_terms(app, env, reference, text):
    """Methods inherited from scikit-learn point to its glossary and guide, which are not here."""
    in_reference = reference.get("refdoc", "").startswith("api/")
    return text if in_reference and reference["reftype"] in ("ref", "term") else None


class _KeepAsText(SphinxTransform):
    """In a docstring, |c| is a formula, n_iter_ an attribute and NDCG@10 a metric, not links."""

    default_priority = 200  # Before docutils resolves them.

    def apply(self):
        if self.env.docname.startswith("api/"):
            for kind in (nodes.reference, nodes.substitution_reference):
                for node in list(self.document.findall(kind)):
                    if "refname" in node or node.get("refuri", "").startswith("mailto:"):
                        node.replace_self(nodes.Text(node.rawsource or node.astext()))


def setup(app):
    app.add_transform(_KeepAsText)
    app.connect("builder-inited", _write_reference)
    app.connect("source-read", _list_pages)
    app.connect("missing-reference", _unlink_foreign_terms)
