"""Where a command's result goes: to standard output, or whole to a file that is not an input."""

import argparse
import os
import sys
from collections.abc import Iterable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from sklearn_recsys._utils.atomic import as_private_as, can_replace, replacing

from ._formats import write_csv, write_jsonl, write_parquet, write_table

_WRITERS: dict[str, Any] = {
    "table": write_table,
    "csv": write_csv,
    "jsonl": write_jsonl,
    "parquet": write_parquet,
}
_SUFFIXES = {
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".txt": "table",
}


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="PATH", help="write to this file")
    parser.add_argument(
        "--format",
        choices=list(_WRITERS),
        help="default: a table, or what the name of the output says (.csv, .jsonl, .parquet, .txt)",
    )


def check_target(output: str, inputs: Iterable[str | Path | None], flag: str = "-o") -> None:
    """Refuse now what could only fail, or do harm, after the work."""
    path = Path(output).expanduser()
    if path.is_dir() or output.endswith(os.sep):
        raise ValueError(f"{flag} {output!r} is a folder. Give the name of a file.")
    if path.exists():
        if not path.is_file():
            raise ValueError(f"{flag} {output} is not an ordinary file. Give the name of one.")
        for source in (Path(source).expanduser() for source in inputs if source):
            if source.exists() and path.samefile(source):
                raise ValueError(f"{flag} {output} would overwrite the input. Give another name.")
    folder = path.resolve().parent
    if not folder.is_dir() or not can_replace(path.resolve()):
        raise ValueError(f"{flag} {output}: the folder {folder} does not exist or is read-only.")


class Output:
    def __init__(self, args: argparse.Namespace, inputs: Iterable[str | Path | None]) -> None:
        self._path = None if args.output in (None, "-") else Path(args.output).expanduser()
        self._inputs = list(inputs)
        name = args.format or "table"
        if self._path is not None:
            check_target(args.output, self._inputs)
            name = args.format or _SUFFIXES.get(self._path.suffix.lower())
            if name is None:
                raise ValueError(
                    f"The name {args.output!r} does not say which format to write. End it in "
                    ".csv, .jsonl, .parquet or .txt, or pass --format."
                )
        if name == "parquet":
            if self._path is None:
                raise ValueError("Parquet is written to a file. Name one with -o.")
            if find_spec("pyarrow") is None:
                raise ImportError(
                    'Parquet needs the parquet extra. From the source: pip install ".[parquet]"'
                )
        self._write = _WRITERS[name]
        if name == "csv" and self._path is not None:
            self._write = partial(write_csv, exact=True)

    @property
    def on_terminal(self) -> bool:
        return self._path is None and sys.stdout.isatty()

    def write(self, frames: Iterable[pd.DataFrame]) -> None:
        if self._path is None:
            self._write(frames, sys.stdout)
            return
        text = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
        mode, options = ("b", {}) if self._write is write_parquet else ("t", text)
        with as_private_as(self._inputs), replacing(self._path, mode, **options) as file:
            self._write(frames, file)
