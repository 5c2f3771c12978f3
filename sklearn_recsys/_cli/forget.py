"""The forget command."""

import argparse

import numpy as np

from sklearn_recsys import save
from sklearn_recsys._io import are_like, cast, positions, some
from sklearn_recsys._utils.atomic import as_private_as, taking_turns

from ._output import check_target
from ._saved import ModelFile
from ._terminal import count, tell

SUMMARY = "Remove users and items from a saved model, with their rows and features."
_KINDS = "user", "item"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from fit or sklearn_recsys.save")
    for kind in _KINDS:
        parser.add_argument(
            f"--{kind}", action="extend", nargs="+", default=[], metavar="ID", help=f"these {kind}s"
        )
    parser.add_argument(
        "-o", "--output", metavar="OUT", required=True, help="the file to save, which may be MODEL"
    )


def run(args: argparse.Namespace) -> None:
    if not (args.user or args.item):
        raise ValueError("There is nobody to forget. Pass --user ID or --item ID.")
    check_target(args.output, [])
    with taking_turns(args.output), as_private_as([args.model]):
        saved = ModelFile.load(args.model, with_rows=False)
        model = saved.model
        known = {kind: getattr(model, f"{kind}_ids_") for kind in _KINDS}
        ids = {kind: _as_ids(getattr(args, kind), known[kind], kind) for kind in _KINDS}
        model.forget(ids["user"], ids["item"])
        save(saved.whole, args.output)
    counts = []
    for kind in _KINDS:
        places = positions(ids[kind], known[kind])
        if len(unknown := ids[kind][places < 0]):
            tell(f"The model does not have {count(len(unknown), kind)} of these: {some(unknown)}")
        n_asked = len(np.unique(places[places >= 0]))
        counts.append(count(n_asked, kind))
        if n_more := len(known[kind]) - len(getattr(model, f"{kind}_ids_")) - n_asked:
            tell(f"Also removed {count(n_more, kind)} with no other rows.")
    tell(f"Forgot {' and '.join(counts)}. Saved {type(model).__name__} to {args.output}.")


def _as_ids(texts: list[str], known: np.ndarray, kind: str) -> np.ndarray:
    ids = cast(texts, known)
    if not (fits := are_like(ids, known)).all():
        raise ValueError(
            f"--{kind} has {some(ids[~fits][:1])}, but the model's {kind}s are numbers. Pass each "
            "id as a number, with spaces between them."
        )
    return ids
