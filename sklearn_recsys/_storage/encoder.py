"""The automatic transformer of features. It is plain data, so it runs under any scikit-learn."""

from typing import Any, get_args

from .._base import table_encoder
from .._base.table_encoder import Encoding, TableEncoder
from .._utils.state import State
from .tree import Kind


def _split(encoder: TableEncoder) -> dict[str, Any]:
    encodings = getattr(encoder, "encodings_", {})
    return {"columns": {name: dict(vars(encoding)) for name, encoding in encodings.items()}}


def _build(columns: dict[str, dict[str, Any]]) -> TableEncoder:
    encoder = TableEncoder()
    for name, fields in columns.items():
        state = State(fields, f"{name}.")
        state.require(state["kind"] in get_args(table_encoder.Kind), "kind", "is unknown")
        state.array("values", len(state["terms"]) or None)
    if columns:
        encoder.encodings_ = {name: Encoding(**fields) for name, fields in columns.items()}
    return encoder


KINDS = [Kind("table_encoder", TableEncoder, _split, _build, holds=True)]
