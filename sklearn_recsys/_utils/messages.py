"""What users are shown: warnings that point at their own line, and their text made safe."""

import inspect
import re
import warnings
from collections.abc import Callable

# Takes a line for the user, on how a file was understood.
Tell = Callable[[str], None]

_LIBRARIES = ("sklearn_recsys", "sklearn", "contextlib")
# Control codes, line separators, marks that reorder text, and the undecodable bytes of file names.
_CONTROL = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


class Argument(str):
    """An argument as a message spells it for Python: ``sep``, ``sep=`` or ``time=False``."""


class Message(str):
    """Text that keeps its parts, so that the command line can spell each `Argument` as a flag."""

    parts: list[str]

    def __new__(cls, *pieces: str | BaseException) -> "Message":
        parts: list[str] = []
        for piece in pieces:
            if isinstance(piece, BaseException):
                piece = next((arg for arg in piece.args if isinstance(arg, Message)), str(piece))
            parts += piece.parts if isinstance(piece, Message) else [piece]
        message = super().__new__(cls, "".join(parts))
        message.parts = parts
        return message


def error_message(error: BaseException) -> Message:
    """Its text, after the name of its type unless that is one of those that bad input raises."""
    text, name = Message(error), type(error).__name__
    if not text.strip():
        return Message(name)
    is_usual = isinstance(error, ValueError | OSError | ImportError | MemoryError | Warning)
    return text if is_usual else Message(f"{name}: ", text)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
