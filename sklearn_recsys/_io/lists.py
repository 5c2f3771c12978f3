"""Text with a list of items on each line: a user's items, or a basket."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain, pairwise, takewhile
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from sklearn_recsys._data.roles import are_dates, as_numbers, is_user_name
from sklearn_recsys._io.dialect import SEPARATORS, split_cells
from sklearn_recsys._io.header import NUMBER
from sklearn_recsys._io.table import Typed
from sklearn_recsys._utils.messages import Argument, Message, warn

LineLayout: TypeAlias = Literal["lists", "baskets"]

_TITLE_LINES = 5
_SAMPLE_LINES = 1000
_HEADER_CELL = re.compile(
    r"(?i)\W*(user|customer|session|basket|order|transaction|item|product|movie|sep=)"
    r"[\W_]*(s|ids?|list|\d+)?\W*"
)
_BRACKETS = re.compile(
    r'(?P<user>(?:[^\s,;|:\[({]+[\s,;|:]+)?)(?P<quote>"?)'
    r'(?!\([^()]*\)[^"])'  # not a title such as "(500) Days of Summer (2009)"
    r"[\[({](?P<items>.*)[\])}](?P=quote)"
)
_USER_AND_COLON = re.compile(r"([^\s,;|:]+):([^:]*)")
_PART_OF_A_LIST = re.compile(r"[\[({][^\])}]*|[^\[({]*[\])}]|'[^']*' '.*'")
_SEVERAL_NUMBERS = re.compile(r"\d[\d.]*(?:[\s,;|:]+\d[\d.]*)+")


def lists_of_text(text: str, layout: LineLayout, sep: str | None) -> Typed:
    n_users = int(layout == "lists")
    lines = list(io.StringIO(text, newline=""))
    if sep is None:
        lines = _without_brackets(lines, n_users)
        lines = _without_colons(lines) if n_users else lines
    return lists_of_cells(_split(lines, sep or _separator(lines) or " "), layout, sep)


def lists_of_cells(lines: list[list[str]], layout: LineLayout, sep: str | None) -> Typed:
    """One row an item, with `user`, `item`, and as `time` its position among the line's items.

    A `sep` says that the user has looked at the file, so its cells are taken as they are.
    """
    n_users = int(layout == "lists")
    rows = {
        number: cells[:n_users] + [cell for cell in cells[n_users:] if cell]
        for number, cells in enumerate(lines, 1)
        if any(cells)
    }
    if sep is None:
        for n_outside in range(n_users + 1):
            _split_again(rows, n_outside, any_words=n_outside < n_users)
    for number in _titles(rows, n_users, first_is_data=sep is not None):
        if n_users and any(map(is_user_name, rows[number][1:])):
            raise ValueError(f"The user must be first on each line. The header is {rows[number]}.")
        del rows[number]
    _drop_sizes(rows, n_users)

    sizes = np.array([len(row) - n_users for row in rows.values()], np.intp)
    items = list(chain.from_iterable(row[n_users:] for row in rows.values()))
    if not items:
        raise ValueError(
            Message("No line has an item. Pass the separator as ", Argument("sep="), ".")
        )
    some = items[:: len(items) // _SAMPLE_LINES + 1]
    faults = {"hold several numbers": _SEVERAL_NUMBERS, "are parts of a list": _PART_OF_A_LIST}
    for fault, pattern in faults.items() if sep is None else ():
        odd = list(filter(pattern.fullmatch, some))
        if 4 * len(odd) > len(some) and not are_dates(odd):
            problem = f"Items such as {odd[0][:80]!r} {fault}. Leave only the ids, "
            raise ValueError(Message(problem, "or pass the separator as ", Argument("sep="), "."))
    firsts = [row[0] for row in rows.values()]
    if not n_users and len(rows) > 5 and (np.diff(as_numbers(firsts[:_SAMPLE_LINES])) == 1).all():
        doubt = "The first cells number the lines, and are no items. Pass "
        raise ValueError(Message(doubt, Argument("layout='lists'"), "."))
    numbers = np.array(list(rows), np.int64)
    users = np.array(firsts, object) if n_users else numbers
    positions = np.arange(len(items)) - np.repeat(sizes.cumsum() - sizes, sizes)
    columns = {"user": users.repeat(sizes), "item": items, "time": positions}
    return Typed(pd.DataFrame(columns, index=numbers.repeat(sizes)))


def _without_brackets(lines: list[str], n_users: int) -> list[str]:
    """Lines such as ``7,"['a', 'b']"`` as cells between commas, if most lines are like that."""
    found = [_BRACKETS.fullmatch(line.strip()) for line in lines]
    # In a basket, what stands before a bracket is part of a name: "Heat (1995)".
    found = [match if match and bool(match["user"]) == n_users else None for match in found]
    if 2 * sum(map(bool, found)) <= len(lines):
        return lines

    def cells(match: re.Match[str]) -> str:
        user = match["user"].strip(" \t,;|:")
        items = match["items"].replace('""', '"') if match["quote"] else match["items"]
        return f"{user}," * bool(user) + re.sub(r"(^|, ?)'([^']*)'(?=,|$)", r'\1"\2"', items) + "\n"

    if any(match and re.search(r"[\])}]\s*,\s*[\[({]", match["items"]) for match in found):
        raise ValueError("A line holds several lists in brackets. Write one list a line.")
    return [cells(match) if match else line for line, match in zip(lines, found, strict=True)]


def _without_colons(lines: list[str]) -> list[str]:
    """Lines such as ``7: 31, 32`` with the items' separator for the colon. ``user:7`` is an id."""
    found = [_USER_AND_COLON.fullmatch(line) for line in lines]
    users = {match[1] for match in found if match}
    if 2 * len(users) <= sum(bool(line.strip()) for line in lines):
        return lines
    sep = _separator([match[2] for match in found if match]) or ","
    return [line.replace(":", sep, 1) for line in lines]


def _drop_sizes(rows: dict[int, list[str]], n_users: int) -> None:
    """Some files give the number of a line's items before them."""
    for at in range(n_users + 1) if len(set(map(len, rows.values()))) > 2 else ():
        if all(row[at : at + 1] == [str(len(row) - at - 1)] for row in rows.values()):
            if at < n_users:
                problem = "Each line starts with its number of items, and not with a user. Pass "
                raise ValueError(Message(problem, Argument("layout='baskets'"), "."))
            warn("The number before each line's items counts them, and was left out.")
            for row in rows.values():
                del row[at]


def _split(lines: Iterable[str], sep: str) -> list[list[str]]:
    try:
        return [[cell.strip() for cell in row] for row in split_cells(lines, sep)]
    except csv.Error as error:
        raise ValueError(f"A cell is too long, or a quote is never closed ({error}).") from error


def _separator(lines: list[str]) -> str | None:
    """The separator of most lines. Spaces also occur in names, so they come last."""
    sample = [re.sub('"[^"]*"', "", line).strip() for line in lines[:_SAMPLE_LINES] if line.strip()]
    below_titles = sample[min(len(sample) // 2, _TITLE_LINES) :]
    for some in (below_titles, sample):
        counts = {sep: sum(sep in line for line in some) for sep in SEPARATORS}
        spaced = counts.pop(" ")
        best = max(counts, key=counts.__getitem__)
        if 50 * counts[best] > spaced:
            return best
        if 2 * spaced > len(some) or (spaced and some is sample):
            return " "
    return None


def _split_again(rows: dict[int, list[str]], n_outside: int, any_words: bool) -> None:
    """Split lists that stand in one cell, as in ``7<tab>11 12 13`` or ``7,"11,12,13"``.

    `n_outside` cells come before that one. With `any_words`, spaces split names too.
    """
    below_titles = list(rows.values())[min(len(rows) // 2, _TITLE_LINES) :]
    if any(any(row[n_outside + 1 :]) for row in below_titles):
        return
    lists = {number: row[-1] for number, row in rows.items() if len(row) == n_outside + 1}
    sep = _separator(list(lists.values())) or ","
    cells = [cell for cell in lists.values() if sep in cell]
    # A name may hold spaces or a comma too, but not in a third of the lines, or between numbers.
    numbers = 2 * sum(bool(_SEVERAL_NUMBERS.fullmatch(cell)) for cell in cells) > len(cells)
    common = (any_words or sep != " ") and 3 * len(cells) > len(lists)
    if numbers or common:
        for number, cell in lists.items():
            rows[number][n_outside:] = filter(None, chain(*_split([cell], sep)))
            if not rows[number]:
                del rows[number]


def _titles(rows: dict[int, list[str]], n_users: int, first_is_data: bool) -> list[int]:
    """The numbers of the first lines, if they are titles or a header."""
    numbers = list(rows)[:_SAMPLE_LINES]
    top = numbers[: min(len(numbers) // 2, _TITLE_LINES)]
    rest = [rows[number] for number in numbers[len(top) :]]
    headers = [n for n in top if all(map(_HEADER_CELL.fullmatch, filter(None, rows[n])))]
    # "item1" is a column's name only if the ids on other lines are not like it.
    if headers and not any(map(_HEADER_CELL.fullmatch, chain(*rest))):
        return top[: top.index(headers[-1]) + 1]

    def has_words(cells: list[str]) -> bool:
        return not all(map(NUMBER.fullmatch, filter(None, cells)))

    # pandas saves columns without names as 0, 1, 2.
    names = list(filter(None, rows[top[0]])) if top else []
    if names == list(map(str, range(max(len(names), 2)))) and all(map(has_words, rest)):
        return top[:1]

    users, items = slice(n_users), slice(n_users, None)
    numeric = [part for part in (users, items) if not any(has_words(row[part]) for row in rest)]
    counts = Counter(chain.from_iterable(set(rows[n]) for n in numbers))
    unique = {n for n in numbers if all(counts[cell] == 1 for cell in rows[n])}
    gaps = [above for above, below in pairwise(numbers) if below > above + 1]

    def is_title(number: int) -> bool:
        row = rows[number]
        set_off = row[0].partition(" ")[0] == "#" or (
            len(gaps) == 1 and number <= gaps[0] <= top[-1]
        )
        among_numbers = any(has_words(row[part]) for part in numeric)
        return not row[items] or among_numbers or (set_off and number in unique and has_words(row))

    titles = list(takewhile(is_title, top))
    if any(rows[number][items] for number in titles):
        warn(f"The data starts after line {titles[-1]}. Skipped as a title: {rows[top[0]][:10]}.")
    elif top[len(titles) :] and not first_is_data:
        first = top[len(titles)]
        if first in unique and 2 * len(unique) <= len(numbers) and has_words(rows[first][items]):
            problem = (
                f"The first line, {rows[first][:10]}, shares nothing with the next ones. If it is "
                "a title, remove it. If it is data, pass the separator as "
            )
            raise ValueError(Message(problem, Argument("sep="), "."))
    return titles
