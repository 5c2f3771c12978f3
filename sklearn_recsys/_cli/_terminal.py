"""What goes to a terminal: messages, warnings and progress bars, with no control characters."""

import ast
import re
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from sklearn_recsys._evaluation.evaluation import SplitWarning
from sklearn_recsys._utils.messages import Argument, Message, error_message, printable
from sklearn_recsys._utils.messages import count as count

# The library's messages name its arguments; here they must name flags.
_FLAGS = {
    **{role: f"--{role}-col" for role in ("user", "item", "rating", "time", "event")},
    **{name: f"--{name}" for name in ("sep", "encoding", "layout", "missing", "target", "sheet")},
    "values": "--event-values",
    "time_format": "--time-format",
    "update_every": "--update-every",
    "time=True": "--time-col position",
    "n_clusters": "--topics",
    "y=None": "--rating-col none",
    "exclude_seen=False": "--include-seen",
}


def tell(line: str) -> None:
    """Write one line to standard error, above any progress bar."""
    tqdm.write(printable(line), file=sys.stderr)


def describe(problem: BaseException | str) -> str:
    """An error or a warning in the command line's own words."""
    if isinstance(problem, OSError) and problem.filename and problem.strerror:
        return f"{problem.filename}: {problem.strerror}."
    parts = (Message(problem) if isinstance(problem, str) else error_message(problem)).parts
    return "".join(_flag(part) if isinstance(part, Argument) else part for part in parts).strip()


def _flag(argument: str) -> str:
    name, _, value = argument.partition("=")
    if name == "time" and value.startswith("["):
        return "--time-cols " + shlex.quote(",".join(map(str, ast.literal_eval(value))))
    value = "none" if value == "False" else value
    return _FLAGS.get(argument) or (
        f"{_FLAGS[name]} {value}".strip() if name in _FLAGS else argument
    )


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
        # The commands choose the split, so they can say more exactly what is wrong with it.
        warnings.simplefilter("ignore", SplitWarning)
        yield


def progress(label: str, total: int, unit: str, hidden: bool = False) -> tqdm:
    """A bar that shows only on a terminal, and is erased at the end."""
    return tqdm(
        desc=label, total=total, unit=unit, leave=False, disable=hidden or None, file=sys.stderr
    )
