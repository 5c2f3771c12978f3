"""From a user's file to a table. The command line uses only the names that are exported here."""

from .._data.roles import id_rank, names_ratings
from .columns import find_columns, is_known, position_of
from .delimited import FileTable
from .dialect import NUMBER, Known
from .files import read_text
from .read import read_named
from .selection import Selection, drop_repeated_headers, read_columns, read_table
from .values import MISSING, as_ids, as_labels, as_ratings, plain_cell

__all__ = [
    "MISSING",
    "NUMBER",
    "FileTable",
    "Known",
    "Selection",
    "as_ids",
    "as_labels",
    "as_ratings",
    "drop_repeated_headers",
    "find_columns",
    "id_rank",
    "is_known",
    "names_ratings",
    "plain_cell",
    "position_of",
    "read_columns",
    "read_named",
    "read_table",
    "read_text",
]
