"""Which columns of a table hold the user, the item, the rating and the time."""

import re
from collections import Counter
from collections.abc import Mapping
from numbers import Integral
from typing import TypeAlias

import numpy as np
import pandas as pd

from sklearn_recsys._data.column_kinds import TIME_NAMES, are_dates, plain_name
from sklearn_recsys._data.roles import is_user_name
from sklearn_recsys._data.times import epoch_unit
from sklearn_recsys._io.cells import (
    are_lists,
    are_ratings,
    are_times,
    as_numbers,
)
from sklearn_recsys._io.delimited import FileTable
from sklearn_recsys._io.values import is_among
from sklearn_recsys._utils.messages import Argument, Message, warn
from sklearn_recsys._utils.typing import Column

# A role's column, or for the time several. None is to find it, and False to go without.
Choice: TypeAlias = Column | list[Column]

_USER = (
    "user|customer|cust|member|visitor|reviewer|listener|reader|viewer|player|shopper|buyer"
    "|subscriber|person|student"
)
_ITEM = (
    "item|product|movie|film|book|artist|song|track|album|article|game|anime|video|business"
    "|recipe|course|show|joke|venue|sku|isbn|asin"
)
# Alone, these often mean something else: a browser, a stock level, the text of a review.
_MAYBE_USER = "client|account|profile"
_MAYBE_ITEM = "stock|content|app|page"
_ID = "(id|ids|idx|no|nr|number|code|key|uuid)"
_COUNT = "(play|listen|view|click|purchase)(s|count)|count|quantity|qty"
EVENT_NAME = re.compile("(event|action|behaviou?r|interaction|activity)(type|name)?")
# For each role, patterns of names from the surest to the weakest. Two matches of one pattern are
# ambiguous, except that "track_id" beats "track" and "track_name".
_PATTERNS = {
    "user": [
        f"({_USER}){_ID}?|({_MAYBE_USER}){_ID}|uid",
        f"({_USER}|{_MAYBE_USER})name",
        f"({_USER})?email",
        _MAYBE_USER,
        f"session{_ID}?",
        f"household{_ID}?|userpseudoid",
    ],
    "item": [
        # A track's name is a rival to the id of its album or artist.
        f"({_ITEM}){_ID}?|({_MAYBE_ITEM}){_ID}|iid|(song|track)(name|title)",
        "lineitemsku|parentasin",
        f"({_ITEM}|{_MAYBE_ITEM}|lineitem)(name|title)|title",
        "(item|product|variant)sku|upc|ean|gtin|barcode",
        f"({_ITEM})(description|desc)",
        _MAYBE_ITEM,
        "description",
    ],
    "rating": [
        f"({_USER}|{_ITEM}|star)?ratings?|stars",
        "score|overall|grade",
        f"{_COUNT}|weight|strength|value|label|rate",
        "(my|your)rating|lineitem(quantity|qty)",
    ],
    "time": TIME_NAMES,
}
_LAYOUTS = Message(
    "If each line is a user and then their items, pass ", Argument("layout='lists'"),
    "; if it is a basket of items, ", Argument("layout='baskets'"), ".",
)  # fmt: skip


def is_known(name: str, choices: Mapping[str, Choice]) -> bool:
    plain = plain_name(name)
    chosen = [column for choice in choices.values() for column in _as_list(choice)]
    return any(isinstance(c, str) and plain_name(c) == plain != "" for c in chosen) or any(
        re.fullmatch(pattern, plain) for patterns in _PATTERNS.values() for pattern in patterns
    )


def _as_list(choice: Choice) -> list[Column]:
    return choice if isinstance(choice, list) else [choice]


def find_columns(
    table: FileTable, choices: Mapping[str, Choice], words: list[str] | None = None
) -> dict[str, int]:
    """The position of each role's column. Further columns of the time are "time 2" and so on.

    `words` are what the rating column holds in place of numbers.
    """
    found = _find_chosen(table, choices, words)
    if table.ragged and "item" not in found and choices["user"] is not False:
        _refuse_lists(table, words)
    n_ids = 1 if choices["user"] is False else 2
    early_time = None if found else _early_time(table, n_ids)
    roles = [role for role, choice in choices.items() if choice is None]
    roles = [role for role in roles if role != "event" and role not in found]
    if words and np.isnan(as_numbers(words)).all():
        roles.sort(key=lambda role: role != "rating")  # the words show its place, wherever it is
    for role in roles:
        free = [at for at in range(len(table.names)) if at not in found.values()]
        if role == "rating" and words:
            matches = _by_words(table, words, free)
        elif table.headed:
            matches = _by_name(table, role, free)
        else:
            matches = _by_place(table, role, free, n_ids, early_time)
        if len(matches) > 1:
            names = " or ".join(repr(table.label(at)) for at in matches)
            problem = f"The {role} could be {names}. Pass one as "
            raise ValueError(Message(problem, Argument(f"{role}="), f". {_list(table)}"))
        if matches:
            found[role] = matches[0]
        elif role in ("user", "item") or (role == "rating" and words):
            raise _not_found(table, role)
    is_pair = table.sep is not None and len(table.names) == 2
    if choices["item"] is None and is_pair and are_lists(table.cells(found["item"])):
        problem = f"The cells of column {table.label(found['item'])!r} look like lists of items. "
        raise ValueError(
            Message(problem, _LAYOUTS, " If each is one, pass ", Argument("item="), ".")
        )
    if choices["user"] is False and table.headed:
        _mention_users(table, found)
    return found


def _find_chosen(
    table: FileTable, choices: Mapping[str, Choice], words: list[str] | None
) -> dict[str, int]:
    found = {}
    for role, choice in choices.items():
        if choice is None or (choice is False and role != "item"):
            continue
        for number, column in enumerate(_as_list(choice) if role == "time" else [choice], 1):
            key = role if number == 1 else f"{role} {number}"
            found[key] = position_of(column, table.names, role, _list(table))
    if words and "event" in found:
        found.setdefault("rating", found["event"])
    # Words that stand for numbers may be kept as event types too.
    shared = bool(words) and "event" in found and found["event"] == found["rating"]
    if len(set(found.values())) < len(found) - shared:
        raise ValueError(f"Each of {', '.join(found)} needs a column of its own. {_list(table)}")
    return found


def _not_found(table: FileTable, role: str) -> ValueError:
    problem = f"Cannot tell which column holds the {role}. Pass its name or position as "
    message = Message(problem, Argument(f"{role}="), f". {_list(table)}")
    if role == "rating":
        return ValueError(Message(message, " None has the words of ", Argument("values="), "."))
    alone = Message(" If the file is one person's, pass ", Argument("user=False"), ".")
    if table.nesting:
        return ValueError(Message(message, alone if role == "user" else ""))
    matrix = " For a users × items table, use interactions_from_matrix."
    layouts = Message(" ", _LAYOUTS) if table.sep else ""
    return ValueError(Message(message, alone if role == "user" else "", matrix, layouts))


def _refuse_lists(table: FileTable, words: list[str] | None) -> None:
    """Lines of many lengths are lists, unless what some of them lack is a rating or a time."""
    extras = [table.cells(at) for at in range(2, len(table.names))]
    rated = len(extras) == 1 and (
        are_ratings(extras[0])
        or (not np.isnan(as_numbers(extras[0])).any() and not {*extras[0]} & {*table.cells(1)})
    )
    if not (words or rated or (len(extras) <= 2 and any(map(are_times, extras)))):
        problem = "The lines differ in length, so they look like lists and not like a table. "
        remedy = Message(Argument("user="), " and ", Argument("item="))
        raise ValueError(Message(problem, _LAYOUTS, " For a table, pass ", remedy, "."))


def _mention_users(table: FileTable, found: dict[str, int]) -> None:
    for at, name in enumerate(table.names):
        if at not in found.values() and is_user_name(name) and len(set(table.cells(at))) > 1:
            doubt = f"Column {name!r} holds several users, who were read as one because of "
            warn(Message(doubt, Argument("user=False"), "."))


def _list(table: FileTable) -> str:
    if table.headed:
        return f"The columns are {table.names[:40]}.{table.nesting}"
    return f"The file has no header, and its first row is {table.sample.iloc[0].tolist()[:40]}."


def position_of(choice: object, names: list[str], argument: str, listing: str) -> int:
    """The place among `names` of the column that `argument` chose by its name or position."""
    matches = []
    if isinstance(choice, str):
        matches = [at for at, name in enumerate(names) if name == choice] or [
            at for at, name in enumerate(names) if plain_name(name) == plain_name(choice) != ""
        ]
    elif isinstance(choice, Integral) and not isinstance(choice, bool):
        matches = [at for at in range(len(names)) if choice in (at, at - len(names))]
    if len(matches) != 1:
        rule = f" must be the name of one column, or a position from 0 to {len(names) - 1}"
        raise ValueError(Message(Argument(argument), f"{rule}; got {choice!r}. {listing}"))
    return matches[0]


def _by_name(table: FileTable, role: str, free: list[int]) -> list[int]:
    names = {at: plain_name(table.names[at]) for at in free}
    ranks = []
    for pattern in _PATTERNS[role]:
        matches = {at: name for at, name in names.items() if re.fullmatch(pattern, name)}
        ids = {at: re.sub("name$|title$", "", name) + "id" for at, name in matches.items()}
        if matches:
            ranks.append([at for at in matches if ids[at] not in matches.values()])
        # A name that fits two patterns counts for the surer one, and is not its own rival.
        names = {at: name for at, name in names.items() if at not in matches}
    if role == "time" and sum(map(len, ranks)) > 1:
        return _readable_times(table, ranks)
    if role in ("user", "item") and len(ranks) > 1 and len(ranks[0]) == 1:
        return ranks[0] + [at for at in ranks[1] if _is_rival(table, role, ranks[0][0], at)]
    return ranks[0] if ranks else []


def _is_rival(table: FileTable, role: str, best: int, other: int) -> bool:
    """Whether a column with a weaker name is as likely to hold the ids as the best-named."""
    best_name, name = plain_name(table.names[best]), plain_name(table.names[other])
    if re.fullmatch(_MAYBE_ITEM, name):
        return False
    if role == "item" and _numbers_lines(table, best, other):
        return True
    if re.fullmatch("page(no|nr|number)", best_name):
        return True  # of a ledger or a report, as often as of a web site
    if not name.endswith(("name", "title")):
        return False
    if best_name.endswith(("name", "title")):
        return role == "item"  # a track's name, beside its artist's
    # These may number something else, and do if one number comes with several names.
    doubtful = re.fullmatch(f"({_MAYBE_USER}|{_MAYBE_ITEM}){_ID}|.*(no|nr|number)", best_name)
    pairs = _filled_pairs(table, best, other).drop_duplicates()
    return bool(doubtful) and len(pairs) > 1.1 * pairs[best].nunique()


def _filled_pairs(table: FileTable, first: int, second: int) -> pd.DataFrame:
    pairs = table.sample[[first, second]]
    return pairs[(pairs != "").all(axis=1)]


def _readable_times(table: FileTable, ranks: list[list[int]]) -> list[int]:
    """The best-named columns that hold dates or numbers. Failing that, the best-named."""

    def readable(at: int) -> bool:
        cells = table.cells(at)
        return not np.isnan(as_numbers(cells)).all() or are_dates(cells)

    return next(filter(None, ([at for at in rank if readable(at)] for rank in ranks)), ranks[0])


def _numbers_lines(table: FileTable, at: int, rival: int) -> bool:
    """Whether a column counts the lines of each order: 1, 2, 3, with other items under each."""
    pairs = _filled_pairs(table, at, rival)
    numbers = as_numbers(pairs[at].tolist())
    if not len(numbers) or np.isnan(numbers).any():
        return False
    levels, counts = zip(*sorted(Counter(numbers).items()), strict=True)
    step = levels[0] or 1  # some systems count 10, 20, 30
    counting = step in (1, 10) and (np.diff(levels) == step).all() and (np.diff(counts) <= 0).all()
    return bool(counting) and len(pairs.drop_duplicates()) > len(levels)


def _by_words(table: FileTable, words: list[str], free: list[int]) -> list[int]:
    """The columns that hold some of the words; of several, those named for events or ratings."""
    matches = [at for at in free if is_among(table.cells(at), words).any()]
    events = [at for at in matches or free if EVENT_NAME.fullmatch(plain_name(table.names[at]))]
    return events or _by_name(table, "rating", matches or free) or matches


def _by_place(
    table: FileTable, role: str, free: list[int], n_ids: int, early_time: int | None
) -> list[int]:
    """User, item, rating, time; but a column of times is the time wherever it stands."""
    if len(table.names) > n_ids + 2:
        return []
    times = [at for at in free if are_times(table.cells(at))]
    if role == "time":
        return times[:1] or [at for at in free if at == n_ids + 1]
    if role == "rating":
        return [at for at in free if at not in times][:1]
    undated = [at for at in free if not are_dates(table.cells(at))]
    return [at for at in undated if at != early_time][:1]


def _early_time(table: FileTable, n_ids: int) -> int | None:
    """A column of numbers such as Unix times that stands where an id belongs, and is the time.

    Ids can be such numbers too. They are, if they recur or if ratings stand in their usual place.
    """
    if table.headed or not n_ids < len(table.names) <= n_ids + 2:
        return None
    columns = [table.cells(at) for at in range(len(table.names))]
    times = [at for at, cells in enumerate(columns) if are_times(cells)]
    if len(times) != 1 or (at := times[0]) >= n_ids or are_dates(columns[at]):
        return None
    numbers = as_numbers(columns[at])
    recurs = _recurs_like_ids(table, at, n_ids)
    rated = are_ratings(columns[n_ids]) and not any(map(are_ratings, columns[n_ids + 1 :]))
    is_time = not (recurs or rated)
    if is_time:
        sure = np.isnan(as_numbers(columns[n_ids])).all()  # words are no ratings
    else:
        # Times in a log's order may recur within a busy second, or stand before a few items.
        steps = np.diff(numbers)
        in_order = len(steps) > 10 and (steps >= 0).all()
        sure = (recurs and (rated or steps.max() > 60)) or not in_order
    if not sure:
        doubt = (
            f"Column {at} holds numbers such as {columns[at][0]}, which may be times or ids, and "
            f"was taken for {'times' if is_time else 'ids'}. To settle it, pass positions as "
        )
        warn(Message(doubt, Argument("user="), " and ", Argument("item="), "."))
    return at if is_time else None


def _recurs_like_ids(table: FileTable, at: int, n_ids: int) -> bool:
    """Whether a column's values come with several ids each. An order's time comes with one user."""
    numbers = as_numbers(table.cells(at))
    if epoch_unit(numbers) is None or not (numbers % 3600).any():
        return False  # whole days and hours recur as ids do
    return len(table.sample[list(range(n_ids))].drop_duplicates()) > 1.1 * len(set(numbers))
