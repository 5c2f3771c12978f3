"""From a user's file to a table. The command line uses only the names that are exported here."""

from .catalogue import read_catalogue
from .keyed import KeyedTable
from .known_ids import FORMULA, are_like, cast, positions, some, stranger
from .ranked_lists import read_ranked_lists
from .read import read_named
from .rule_files import Bans, read_boost, read_groups, read_items, read_quota
from .selection import read_table
from .texts import files_in, read_folder, read_stop_words, read_texts

__all__ = [
    "FORMULA",
    "Bans",
    "KeyedTable",
    "are_like",
    "cast",
    "files_in",
    "positions",
    "read_boost",
    "read_catalogue",
    "read_folder",
    "read_groups",
    "read_items",
    "read_named",
    "read_quota",
    "read_ranked_lists",
    "read_stop_words",
    "read_table",
    "read_texts",
    "some",
    "stranger",
]
