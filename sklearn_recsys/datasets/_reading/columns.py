"""Which columns of a table hold the user, the item, the rating and the time."""

import re
from numbers import Integral

import pandas as pd

from sklearn_recsys._utils.messages import Argument, Message, warn
from sklearn_recsys._utils.typing import Column
from sklearn_recsys.datasets._reading.dialect import NUMBER
from sklearn_recsys.datasets._reading.table import FileTable
from sklearn_recsys.datasets._reading.values import epoch_unit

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
_EVENT = (
    "event|order|invoice|purchase|purchased|transaction|review|unixreview|rating|rated|created"
    "|visit|clicked|viewed|watched|played|listened|unix"
)
# For each role, patterns of names from the surest to the weakest. Two matches of one pattern are
# ambiguous, except that "track_id" beats "track" and "track_name".
_PATTERNS = {
    "user": [
        f"({_USER}){_ID}?|({_MAYBE_USER}){_ID}|uid",
        f"({_USER}|{_MAYBE_USER})name",
        f"({_USER})?email",
        _MAYBE_USER,
        f"session{_ID}?",
    ],
    "item": [
        # A track's name is a rival to the id of its album or artist.
        f"({_ITEM}){_ID}?|({_MAYBE_ITEM}){_ID}|iid|(song|track)(name|title)",
        f"({_ITEM}|{_MAYBE_ITEM})(name|title)|title",
        _MAYBE_ITEM,
    ],
    "rating": [
        f"({_USER}|{_ITEM}|star)?ratings?|stars",
        "score|overall|grade",
        "(play|listen|view|click|purchase)(s|count)|count|weight|quantity|qty|strength|value|label"
        "|rate",
    ],
    "time": ["timestamp(ms|utc)?", f"({_EVENT})?(timestamp|ts|datetime|time|date|at|on)(ms|utc)?"],
}
_DATE = re.compile(r"\d{1,4}[/.-](\d\d?|[A-Za-z]{3})[/.-]\d{1,4}\b|[A-Za-z]{3,9} \d\d?, \d{4}")


def plain_name(name: str) -> str:
    """A name without its case, punctuation or RecBole's type suffix."""
    return re.sub(r":(token|float)$|[\W_]", "", name.casefold())


def is_user_name(name: str) -> bool:
    return bool(re.fullmatch(f"user|({_USER}|{_MAYBE_USER})id", plain_name(name)))


def names_ratings(name: str) -> bool:
    return bool(re.fullmatch(_PATTERNS["rating"][0], plain_name(name)))


def is_known(name: str, choices: dict[str, Column]) -> bool:
    plain = plain_name(name)
    return any(
        isinstance(c, str) and plain_name(c) == plain != "" for c in choices.values()
    ) or any(
        re.fullmatch(pattern, plain) for patterns in _PATTERNS.values() for pattern in patterns
    )


def find_columns(table: FileTable, choices: dict[str, Column]) -> dict[str, int]:
    """The position of each role's column. A choice of False leaves the role out."""
    found = {
        role: position_of(choice, table.names, role, _list(table))
        for role, choice in choices.items()
        if choice is not None and not (choice is False and role in ("rating", "time"))
    }
    if len(set(found.values())) < len(found):
        raise ValueError(f"Each of {', '.join(found)} needs a column of its own. {_list(table)}")
    for role in (role for role, choice in choices.items() if choice is None):
        free = [at for at in range(len(table.names)) if at not in found.values()]
        matches = _by_name(table, role, free) if table.headed else _by_place(table, role, free)
        if len(matches) > 1:
            names = " or ".join(repr(table.names[at]) for at in matches)
            problem = f"The {role} could be {names}. Pass one as "
            raise ValueError(Message(problem, Argument(f"{role}="), f". {_list(table)}"))
        if matches:
            found[role] = matches[0]
        elif role in ("user", "item"):
            problem = f"Cannot tell which column holds the {role}. Pass its name or position as "
            more = f". {_list(table)} For a users × items table, use interactions_from_matrix."
            raise ValueError(Message(problem, Argument(f"{role}="), more))
    _mention_unused(table, found, choices)
    if not table.headed and choices["user"] is None and _counts_rows(_cells(table, found["user"])):
        doubt = "The first column counts the rows from 0, and was read as the user. "
        remedy = "If it is an index, pass the columns' positions as "
        warn(Message(doubt, remedy, Argument("user="), " and ", Argument("item="), "."))
    return found


def _counts_rows(cells: list[str]) -> bool:
    return len(cells) > 5 and cells == list(map(str, range(len(cells))))


def _list(table: FileTable) -> str:
    if table.headed:
        return f"The columns are {table.names[:40]}."
    return f"The file has no header, and its first row is {table.sample.iloc[0].tolist()[:40]}."


def position_of(choice: Column, names: list[str], argument: str, listing: str) -> int:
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
    for pattern in _PATTERNS[role]:
        names = {at: plain_name(table.names[at]) for at in free}
        matches = {at: name for at, name in names.items() if re.fullmatch(pattern, name)}
        if matches:
            ids = {at: re.sub("name$|title$", "", name) + "id" for at, name in matches.items()}
            return [at for at in matches if ids[at] not in matches.values()]
    return []


def _by_place(table: FileTable, role: str, free: list[int]) -> list[int]:
    """User, item, rating, time; but a column of plain times is the time wherever it stands."""
    if len(table.names) > 4:
        return []
    if role in ("user", "item"):
        return [at for at in free if not _all(table, at, _DATE)][:1]
    times = [at for at in free if _holds_times(table, at)]
    if role == "rating":
        return [at for at in free if at not in times][:1]
    return times[:1] or [at for at in free if at == 3]


def _cells(table: FileTable, at: int) -> list[str]:
    return [cell for cell in table.sample[at] if cell]


def _all(table: FileTable, at: int, pattern: re.Pattern) -> bool:
    cells = _cells(table, at)
    return bool(cells) and all(map(pattern.match, cells))


def _holds_times(table: FileTable, at: int) -> bool:
    numbers = pd.to_numeric(pd.Series(_cells(table, at)), errors="coerce").to_numpy(float)
    return _all(table, at, _DATE) or epoch_unit(numbers) is not None


def _mention_unused(table: FileTable, found: dict[str, int], choices: dict[str, Column]) -> None:
    """Going without a rating or a time changes every result, so say if one may have been missed."""
    unused: dict[str, list[str | int]] = {"rating": [], "time": []}
    for at, name in enumerate(table.names):
        is_id = table.headed and re.search("(^|id|no|number|index|unnamed0)$", plain_name(name))
        if at in found.values() or is_id:
            continue
        if _holds_times(table, at):
            unused["time"].append(name or at)
        elif (cells := _cells(table, at)) and NUMBER.fullmatch(cells[0]):
            unused["rating"].append(name or at)
    for role, names in unused.items():
        if names and role not in found and choices[role] is None:
            doubt = (
                f"No {role} was read, but it may be among the columns {names[:10]}. Pass one as "
            )
            one, none = Argument(f"{role}="), Argument(f"{role}=False")
            warn(Message(doubt, one, ", or ", none, " to go without."))
