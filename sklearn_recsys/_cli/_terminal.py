"""What goes to a terminal: messages, warnings and progress bars, with no control characters."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from sklearn_recsys._utils.messages import printable

# The library's remedies name its arguments; here they must name flags.
_FLAGS = {
    r"another column or False as rating=": "another column or none as --rating-col",
    r"\b(rating|time)=False\b": r"--\1-col none",
    r"(?<=as |nd )(user|item|rating|time)=(?=[., ]|$)": r"--\1-col",
    r"\b(user|item|rating|time)(?= must be the name of one column)": r"--\1-col",
    r"(?<=as |ss )(sep|encoding)=(?=[., ]|$)": r"--\1",
    r"\bencoding=(?='[^']*' does not fit)": "--encoding ",
    r"ranking_scorer\(exclude_seen=False\)": "--include-seen",
    r"cv=sklearn_recsys\.model_selection\.PerUserKFold\(\)": "--split last or --split random",
    r"Lower n(_splits)?, or use PerUserKFold": "Use --split random",
    r"n_splits=(\d+) is more than the (\d+) distinct pairs in X": (
        r"A test needs at least \1 different pairs of user and item, and there are \2"
    ),
    r"(?<=pass )y=None": "--rating-col none",
    r"\bn_clusters=": "--topics ",
    r"(?<=ower )n_clusters\b": "--topics",
}


def tell(line: str) -> None:
    """Write one line to standard error, above any progress bar."""
    tqdm.write(printable(line), file=sys.stderr)


def describe(problem: BaseException | str) -> str:
    """An error or a warning in the command line's own words."""
    if isinstance(problem, OSError) and problem.filename and problem.strerror:
        return f"{problem.filename}: {problem.strerror}."
    text = str(problem).strip()
    if not isinstance(problem, ValueError | OSError | ImportError | MemoryError | Warning | str):
        text = f"{type(problem).__name__}: {text}"
    for pattern, flag in _FLAGS.items():
        text = re.sub(pattern, flag, text)
    return text or type(problem).__name__


@contextmanager
def one_line_warnings(source: str = "", told: set[str] | None = None) -> Iterator[None]:
    """Tell each warning once, though every fold repeats it with other figures."""
    told = set() if told is None else told

    def show(message: Warning | str, *details: Any, **more: Any) -> None:
        text = describe(message)
        if (kind := re.sub(r"[\d.]+", "", text)) not in told:
            told.add(kind)
            tell(f"warning: {source}{text}")

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = show
        yield


def progress(label: str, total: int, unit: str, hidden: bool = False) -> tqdm:
    """A bar that shows only on a terminal, and is erased at the end."""
    return tqdm(
        desc=label, total=total, unit=unit, leave=False, disable=hidden or None, file=sys.stderr
    )


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
