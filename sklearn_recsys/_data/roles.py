"""What a column is: the user, the item, the rating, the time or the event type.

Files and frames are judged alike, by a `Sample` of their names and first rows. The module has three
parts: what a name says, what cells look like, and the choice that `find_role` makes from both.
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import filterfalse, islice, takewhile

import numpy as np
import pandas as pd

from .._utils.messages import Message, warn
from .times import are_serial_dates, compact_dates, epoch_unit, is_date

SAMPLE_ROWS = 1000
# The cells that are looked at in a column whose name says nothing, of which there may be hundreds.
_GLANCE = 100
MAX_TYPES = 32
# So many rows are not all about one item by chance.
MANY_ROWS = 20
TIME_UNITS = ["year", "month", "day", "hour", "minute", "second"]
# How programs write an empty cell, in lower case.
MISSING = ["", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", r"\n"]

# Names. All the patterns are matched against a `plain_name`.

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
# What a log's time is the time of. A watch time is a duration, so "watch" is not among them.
_OCCASION = (
    "(event|order|invoice|purchase|purchased|transaction|review|unixreview|rating|rated|created"
    "|visit|clicked|viewed|watched|played|listened|unix)?"
)
# For each role, its names from the surest to the weakest.
_NAMES = {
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
    "time": [
        "timestamp(ms|utc)?",
        f"{_OCCASION}(timestamp|ts|datetime|time|date|at|on)(ms|utc)?",
        f"tdat|{_OCCASION}timeofday",
    ],
    "event": ["(event|action|behaviou?r|interaction|activity)s?(type|name)?"],
}
# Numbers that may put a user's rows in order, or may be mere labels.
_STEP_NAME = re.compile(
    "(order|purchase|basket|visit|trip|session|event|day|week)(no|nr|num|number|seq|sequence|index)"
    "|(seq|sequence|step)(no|nr|num|number)?|timestep|order|day|week"
)
_LABEL_NAME = re.compile(".*(id|no|number|index|code|phone|unnamed0)")


def plain_name(name: str) -> str:
    """A name without its case, punctuation or RecBole's type suffix."""
    return re.sub(r":(token|float)$|[\W_]", "", name.casefold())


def name_rank(name: str, role: str) -> int | None:
    """How surely a name means the role: 0 is surest, and None is not at all."""
    plain = plain_name(name)
    return next((rank for rank, p in enumerate(_NAMES[role]) if re.fullmatch(p, plain)), None)


def has_role(name: str) -> bool:
    return any(name_rank(name, role) is not None for role in _NAMES)


def id_rank(name: str, role: str, alone: bool = False) -> int | None:
    """As `name_rank`, for the ids of a table beside a log, such as a catalogue.

    A bare "id" counts if the role is `alone` in the table. A bare "stock" is a quantity there.
    """
    patterns = [role, _NAMES[role][0], *["id"] * alone, *_NAMES[role][1:]]
    sure = (p for p in patterns if p not in (_MAYBE_ITEM, "description"))
    return next((rank for rank, p in enumerate(sure) if re.fullmatch(p, plain_name(name))), None)


def mentions(name: str, role: str) -> bool:
    """Whether a word for users, or for items, is any part of a name, as in "banned_products"."""
    words = f"{_USER}|{_MAYBE_USER}" if role == "user" else _ITEM
    return bool(re.search(words, plain_name(name)))


def is_user_name(name: str) -> bool:
    """Stricter than `name_rank`, for places where "reader" or "player" may well be an item's id."""
    return bool(re.fullmatch(f"user|({_USER}|{_MAYBE_USER})id", plain_name(name)))


def names_ratings(name: str) -> bool:
    return name_rank(name, "rating") == 0


def names_counts(name: str) -> bool:
    return bool(re.search(f"({_COUNT})$", plain_name(name)))


def names_labels(name: str) -> bool:
    """Whether numbers under this name are labels, such as those of orders or of a frame's rows."""
    return bool(_LABEL_NAME.fullmatch(plain_name(name)))


def names_codes(name: str) -> bool:
    """Stricter than `names_labels`: aisle_id, "Brand code" and brandId, but not "paid"."""
    is_code = re.search(r"(?i:(^|[\W_])(id|code))$|[a-z](Id|ID|Code)$", name)
    return bool(is_code) or plain_name(name) in ("user", "item", "sku")


def names_steps(name: str) -> bool:
    return bool(_STEP_NAME.fullmatch(plain_name(name)))


def unit_of(name: str) -> str | None:
    """The part of a log's time that a column is named for: "year" for ``Order year``."""
    found = re.fullmatch(f"{_OCCASION}({'|'.join(TIME_UNITS)})(ofday)?", plain_name(name))
    return found[2] if found else None


# Cells. Each test takes some cells of one column as text, without the empty ones.

_PURCHASE = "purchase|transaction|buy|bought"
_EVENT_TYPE = re.compile(
    "(page|product|item)?(view|click|detail|impression|(addto|removefrom)?(cart|basket)"
    f"|checkout|(dis)?like|wishlist|fav(ou?rite)?|skip|play|pv|{_PURCHASE})(e?d|s|item)?"
)
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d([.,]\d+)?)?\s?([AaPp]\.?[Mm]\.?)?")
# As spreadsheets write long numbers, and as Python writes floats from 9.1e15 on.
ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d|9[1-9]\d{14}\.0")
_PLACEHOLDERS = [*MISSING, "unknown", "(not set)", "undefined"]
# Dates that `parse_times` refuses, which is better than that they pass for ids.
_UNREADABLE_DATE = re.compile(r"\d\d-\d\d-\d\d( |$)|\d\d?/[A-Za-z]{3}/\d{4}:")


def as_numbers(cells: Sequence[str]) -> np.ndarray:
    """Floats, with NaN for any other text."""
    text = np.array([cell.replace(",", ".") for cell in cells], object)
    return pd.to_numeric(text, errors="coerce").astype(float)


def are_numbers(cells: Sequence[str]) -> bool:
    # The first cell settles most columns of text.
    return bool(cells) and not any(np.isnan(as_numbers(some)).any() for some in (cells[:1], cells))


def are_dates(cells: Sequence[str]) -> bool:
    """Whether three quarters of a few different cells are dates, written as such."""
    distinct = list(dict.fromkeys(cells))
    some = distinct[:: len(distinct) // 8 + 1]
    # Testing a cell is slow, and most columns are settled by their first few.
    undated = filterfalse(is_date, filterfalse(_UNREADABLE_DATE.match, some))
    others = islice(undated, len(some) // 4 + 1)
    return bool(some) and len(list(others)) <= len(some) // 4


def are_times(cells: Sequence[str]) -> bool:
    """Whether the cells are dates, Unix times or numbers such as 20240313."""
    if not are_numbers(cells):
        return are_dates(cells)
    numbers = as_numbers(cells)
    return epoch_unit(numbers) is not None or compact_dates(numbers, "%Y%m%d") is not None


def are_times_of_day(cells: Sequence[str]) -> bool:
    return bool(cells) and all(map(_TIME_OF_DAY.fullmatch, cells))


def are_ratings(cells: Sequence[str]) -> bool:
    """Whether most cells are numbers up to 10, as ratings and counts are and ids seldom are."""
    return bool(cells) and 2 * (abs(as_numbers(cells)) <= 10).sum() >= len(cells)


def are_stars(cells: Sequence[str]) -> bool:
    """Whether the cells are a few different numbers up to 10, all of them whole or halves."""
    numbers = as_numbers(list(set(cells)))
    return len(numbers) >= 3 and bool(np.isin(numbers, np.arange(0, 10.5, 0.5)).all())


def are_event_types(cells: Sequence[str]) -> bool:
    """Whether most cells are words such as view and purchase."""
    counts = Counter(cells).most_common(MAX_TYPES)
    return 2 * sum(n for cell, n in counts if _EVENT_TYPE.fullmatch(plain_name(cell))) > len(cells)


def means_purchase(event_type: str) -> bool:
    pattern = f"(product|item|ecommerce)?({_PURCHASE}|order|sale)(e?d|s|item|completed?|placed)?"
    return bool(re.fullmatch(pattern, plain_name(event_type)))


# The choice.


class Sample(ABC):
    """A table's names and first rows."""

    names: list[str]  # empty texts for columns that have none

    @abstractmethod
    def head(self, at: int) -> list[str]:
        """Up to `SAMPLE_ROWS` cells from the top of a column, as text. Missing ones are empty."""

    @abstractmethod
    def advice(self, role: str) -> str:
        """How the user can name the role's column, to end an error."""

    def cells(self, at: int, most: int | None = None) -> list[str]:
        """The first of them that are not empty."""
        return list(islice(filter(None, self.head(at)), most))

    def label(self, at: int) -> str | int:
        return self.names[at] or at

    @cached_property
    def own_names(self) -> list[str]:
        """The names without the prefix, such as ``remainder__``, of a ColumnTransformer."""
        if not all("__" in name for name in self.names):
            return self.names
        return [name if has_role(name) else name.rpartition("__")[2] for name in self.names]

    def doubt(self, role: str, problem: str) -> ValueError:
        return ValueError(Message(problem, " ", self.advice(role)))


def find_role(sample: Sample, role: str, free: Sequence[int]) -> list[int]:
    """The position of the role's column among the `free` ones, or an empty list.

    A time may take several, such as a date and a time of day. A tie is a ValueError.
    """
    if role == "time":
        if not (found := find_named_time(sample, free)):
            _check_no_time_is_missed(sample, free)
        return found
    if role == "event":
        return only_one(sample, role, _event_columns(sample, free))
    ranks = _by_name(sample, role, free)
    best = only_one(sample, role, ranks[0] if ranks else [])
    if best and role != "rating":
        next_best = ranks[1] if ranks[1:] else []
        rivals = [at for at in next_best if _is_rival(sample, role, best[0], at)]
        only_one(sample, role, best + rivals)
        if sample.own_names[best[0]] != role:
            check_may_be_ids(sample, role, best[0])
    return best


def check_may_be_ids(sample: Sample, role: str, at: int) -> None:
    cells = sample.cells(at)
    if are_dates(cells) or are_times_of_day(cells):
        problem = f"Column {sample.label(at)!r} holds times, such as {cells[0][:40]!r}, "
        raise sample.doubt(role, problem + f"where the {role} belongs.")


def check_not_placeholder(sample: Sample, role: str, at: int, only_id: object, n_rows: int) -> None:
    """For a column that has the same id in every row."""
    text = str(only_id).strip()
    # One person's log has one user, and an update may be about one item. But an id of 0, or one
    # under a weak name such as "barcode", is more likely to be a column that nobody fills in.
    is_weak = text in ("0", "-1") or name_rank(sample.own_names[at], role) not in (0, None)
    if text.lower() in _PLACEHOLDERS or (role == "item" and is_weak and n_rows >= MANY_ROWS):
        raise sample.doubt(role, f"Column {sample.label(at)!r} holds {text!r} in every row.")


def only_one(sample: Sample, role: str, candidates: list[int]) -> list[int]:
    """The candidates, unless there are several."""
    if len(candidates) > 1:
        names = " or ".join(repr(sample.label(at)) for at in candidates)
        raise sample.doubt(role, f"The {role} could be {names}.")
    return candidates


def _by_name(sample: Sample, role: str, free: Sequence[int]) -> list[list[int]]:
    """The columns that are named for the role, in groups from the surest to the weakest."""
    groups: dict[int, dict[int, str]] = {}
    for at in free:
        name = sample.own_names[at]
        # "user" and "item" are this package's own names, which a table is given on purpose.
        rank = -1 if name == role and role in ("user", "item") else name_rank(name, role)
        if rank is not None:
            groups.setdefault(rank, {})[at] = plain_name(name)
    return [
        [at for at, name in group.items() if _id_of(name) not in group.values()]
        for _, group in sorted(groups.items())
    ]


def _id_of(name: str) -> str:
    """The name that beats this one: "trackid" for "track" and "trackname"."""
    return re.sub("name$|title$", "", name) + "id"


def _is_rival(sample: Sample, role: str, best: int, other: int) -> bool:
    """Whether a column with a weaker name is as likely to hold the ids as the best-named."""
    best_name, name = plain_name(sample.own_names[best]), plain_name(sample.own_names[other])
    if re.fullmatch(_MAYBE_ITEM, name):
        return False
    pairs = [pair for pair in zip(sample.head(best), sample.head(other), strict=True) if all(pair)]
    ids = [first for first, _ in pairs]
    n_ids, n_pairs = len(set(ids)), len(set(pairs))
    if role == "item" and n_pairs > n_ids and _count_lines(ids):
        return True
    if re.fullmatch("page(no|nr|number)", best_name):
        return True  # of a ledger or a report, as often as of a web site
    if not name.endswith(("name", "title")):
        return False
    if best_name.endswith(("name", "title")):
        return role == "item"  # a track's name, beside its artist's
    # These may number something else, and do if one number comes with several names.
    doubtful = re.fullmatch(f"({_MAYBE_USER}|{_MAYBE_ITEM}){_ID}|.*(no|nr|number)", best_name)
    return bool(doubtful) and n_pairs > 1.1 * n_ids


def _count_lines(cells: list[str]) -> bool:
    """Whether the cells number the lines of orders: 1, 2, 3 or 10, 20, 30, ever more rarely."""
    if not are_numbers(cells):
        return False
    levels, counts = np.unique(as_numbers(cells), return_counts=True)
    step = levels[0] or 1
    return step in (1, 10) and bool((np.diff(levels) == step).all() & (np.diff(counts) <= 0).all())


def _event_columns(sample: Sample, free: Sequence[int]) -> list[int]:
    """Those with a name for event types and the usual words, or else with either."""
    worded = [at for at in free if are_event_types(sample.cells(at, _GLANCE))]
    named = [at for at in free if name_rank(sample.own_names[at], "event") is not None]
    both = [at for at in named if at in worded]
    return both or [at for at in named if _may_be_types(sample.cells(at))] or worded


def _may_be_types(cells: list[str]) -> bool:
    """An "event" may also be a concert, and an "interaction" a strength."""
    distinct = list(set(cells))
    if any(map(means_purchase, distinct)):
        return True
    has_fractions = (as_numbers(distinct) % 1 > 0).any()
    return 0 < len(distinct) <= MAX_TYPES and not has_fractions and not are_dates(cells)


def find_named_time(sample: Sample, free: Sequence[int]) -> list[int]:
    """As `find_role`, except that it passes over times under other names."""
    ranks = _by_name(sample, "time", free)
    named = [at for rank in ranks for at in rank]
    units = {unit: at for at in free if (unit := unit_of(sample.own_names[at]))}
    if len(named) <= 1 and not units:
        return named
    date = only_one(sample, "time", _best_times(sample, ranks))
    if date and not _are_whole_days(sample.cells(date[0])):
        return date
    if not date and all(unit in units for unit in TIME_UNITS[:3]):
        date = [units[unit] for unit in TIME_UNITS[:3]]
    if not date:
        return only_one(sample, "time", named)  # parsing it will say what is wrong
    times_of_day = [at for at in named if are_times_of_day(sample.cells(at))]
    hours = [units[unit] for unit in takewhile(units.__contains__, TIME_UNITS[3:])]
    return date + (only_one(sample, "time", times_of_day) or hours)


def _best_times(sample: Sample, ranks: list[list[int]]) -> list[int]:
    """The best-named columns that hold dates or numbers."""
    own = [at for rank in ranks for at in rank if sample.own_names[at] == "time"]
    # As with "user" and "item". Beside a timestamp, other numbers are likely to be a duration.
    if own and (are_times(held := sample.cells(own[0])) or _may_be_positions(held)):
        return own
    for rank in ranks:
        cells = {at: sample.cells(at) for at in rank}
        if readable := [at for at in rank if are_numbers(cells[at][:1]) or are_dates(cells[at])]:
            is_own = own and own[0] in readable and not _may_be_times_of_day(cells[own[0]])
            return own if is_own else readable
    return []


def _may_be_positions(cells: list[str]) -> bool:
    """Whole numbers from 0 or 1, of which the first is as common as any."""
    if not are_numbers(cells):
        return False
    levels, counts = np.unique(as_numbers(cells), return_counts=True)
    is_counted = levels[0] in (0, 1) and len(levels) > 1 and levels[1] == levels[0] + 1
    return is_counted and not (levels % 1).any() and counts[0] >= 0.75 * counts.max()


def _may_be_times_of_day(cells: list[str]) -> bool:
    """Numbers such as 14, 1430 and 143000, or a spreadsheet's fractions of a day."""
    numbers = as_numbers(cells)
    has_minutes = (numbers % 100 < 60).all() and 100 <= numbers.max() < 240_000
    return bool(numbers.max() <= 24 or has_minutes)


def _are_whole_days(cells: list[str]) -> bool:
    if are_numbers(cells):
        numbers = as_numbers(cells)
        is_serial = are_serial_dates(numbers) and not (numbers % 1).any()
        return is_serial or compact_dates(numbers, "%Y%m%d") is not None
    return not any(re.search(r"[1-9]\d?:|:\d?[1-9]", cell) for cell in cells)


def _check_no_time_is_missed(sample: Sample, free: Sequence[int]) -> None:
    """Times under an unknown name may be the log's, or birthdays. Only the user can tell."""
    for at in free:
        name, cells = sample.own_names[at], sample.cells(at, _GLANCE)
        words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", name)}
        if not are_numbers(cells):
            is_time = "version" not in words and are_dates(cells)  # 1.2.10 is no day in 2010
        elif {"date", "datetime", "timestamp", "ts"} & words:
            is_time = True
        else:
            is_time = not (names_labels(name) or has_role(name)) and are_times(cells)
        if is_time:
            problem = f"Column {sample.label(at)!r} may be the time: it holds {cells[0][:40]!r}."
            raise sample.doubt("time", problem)
    for at in free:
        if names_steps(sample.own_names[at]) and are_numbers(sample.cells(at)):
            note = f"There are no times, though {sample.label(at)!r} may put the rows in order. "
            warn(Message(note, sample.advice("time")))
            return
