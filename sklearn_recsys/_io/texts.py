"""Texts from a table, a text file or a folder, and stop words."""

import re
from pathlib import Path

import pandas as pd

from sklearn_recsys._data.roles import plain_name
from sklearn_recsys._utils.messages import Tell, count, warn
from sklearn_recsys._utils.words import token_pattern

from .columns import position_of
from .contents import read_text
from .selection import drop_repeated_headers, read_table

_TEXT = (
    "(full|review|comment|message)?(text|body)s?|contents?|(document|article|review|comment"
    "|message|description|abstract|overview|plot|synopsis|tweet)s?"
)
_ID = "(doc|document|text|article|review|item)?id"


def files_in(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts)
    )


def read_folder(folder: Path, files: list[Path], encoding: str | None, tell: Tell) -> pd.Series:
    """One text a file, indexed by the file's name."""
    texts, skipped = {}, []
    for path in files:
        try:
            texts[path.relative_to(folder).as_posix()] = read_text(path, encoding)
        except ValueError as error:
            if b"\0" not in path.read_bytes():
                raise  # a text, and not a picture
            skipped.append(error)
    if skipped:
        warn(f"Skipped {count(len(skipped), 'file')}, the first of them {skipped[0]}")
    tell(f"Read {count(len(texts), 'file')}.")
    return pd.Series(texts, dtype=object)


def read_texts(
    path: Path, column: str | int | None, sep: str | None, encoding: str | None, tell: Tell
) -> pd.Series:
    """One text a row, indexed by the id column or else by the number of the row."""
    if ".txt" in map(str.lower, path.suffixes) and column is None and sep is None:
        lines = re.split(r"\r\n?|\n", read_text(path, encoding))
        # In prose, a space follows a comma.
        cells = (re.split("\t|[,;|](?! )", line) for line in lines[:50] if ", " not in line)
        if not any(_is(_TEXT, cell) for row in cells for cell in row):
            texts = pd.Series(lines, range(1, len(lines) + 1), dtype=object)
            texts = texts[texts.str.strip() != ""]
            tell(
                f"Read {count(len(texts), 'line')}, each as a text (for a table, pass --text-col)."
            )
            return texts

    def known(name: str) -> bool:
        return name == column or _is(f"{_TEXT}|{_ID}|title|label|category|date|author", name)

    table = read_table(path, sep=sep, encoding=encoding, known=known)
    if not any(map(known, table.columns)):
        # Above a single column, only its name tells a title from the header.
        top = _strings(table.iloc[:50, 0]).str.strip().tolist()
        header = next((at for at, cell in enumerate(top) if cell == column or _is(_TEXT, cell)), -1)
        if header >= 0 and table.iloc[header:, 1:].isna().all(axis=None):
            table = table.iloc[header + 1 :, :1].set_axis([top[header]], axis=1)
            table = drop_repeated_headers(table, {0: top[header]})
    names = list(table.columns)
    listed = f"The columns are {[name[:80] for name in names[:40]]}."
    at = _guess(table, path) if column is None else position_of(column, names, "--text-col", listed)
    hint = " (for another, pass --text-col)" if column is None and len(names) > 1 else ""
    tell(f"Read {count(len(table), 'row')} of the column {names[at][:80]!r}{hint}.")
    texts = _strings(table.iloc[:, at])
    for place, name in enumerate(names):
        ids = table.iloc[:, place]
        if _is(_ID, name) and ids.notna().all():
            return texts.set_axis(
                [i if isinstance(i, int) else str(i).strip() for i in ids.tolist()]
            )
    return texts


def read_stop_words(source: str | None, encoding: str | None, tell: Tell) -> str | list[str] | None:
    """A vectorizer's `stop_words`. A file is split as the texts are, so its tokens match theirs."""
    if source is None or source.lower() == "english":
        return "english"
    if source.lower() == "none":
        return None
    path = Path(source).expanduser()
    if not path.exists():
        raise ValueError(f"--stop-words takes a file of words, english or none; got {source!r}.")
    text = re.sub(r"#[^\r\n]*", "", read_text(path, encoding))
    words = sorted(set(re.findall(token_pattern(), text.lower())))
    if not words:
        raise ValueError(f"{path} has no words. To keep every word, pass --stop-words none.")
    tell(f"Read {count(len(words), 'stop word')}.")
    return words


def _is(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(pattern, plain_name(name)))


def _strings(cells: pd.Series) -> pd.Series:
    return cells.astype(object).map(lambda cell: cell if isinstance(cell, str) else "")


def _count_words(text: str) -> int:
    return len(re.findall(token_pattern(), re.sub(r"\d", " ", text)))


def _guess(table: pd.DataFrame, path: Path) -> int:
    """The column with the most words, of those with a usual name if there are any."""
    names = list(table.columns)
    words = {
        at: sum(map(_count_words, _strings(table.iloc[:1000, at]))) for at in range(len(names))
    }
    filled = [at for at in words if words[at]]
    if not filled:
        raise ValueError(f"{path}: no column holds text below the header {names[:40]}.")
    usual = [at for at in filled if _is(_TEXT, names[at])]
    at = max(usual or filled, key=words.__getitem__)
    if not usual and len(names[at].split()) > 3:
        raise ValueError(
            f"{path}: its first row, {names[at][:80]!r}, may be a text or a header. Add a header, "
            "or name the column with --text-col."
        )
    return at
