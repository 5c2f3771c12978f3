"""Titles, genres and descriptions for generated items."""

import numpy as np
import pandas as pd

# Each genre's own words, so that a text model can recover the genre from a description.
_WORDS = {
    "Adventure": "island voyage jungle compass summit treasure expedition river",
    "Comedy": "mixup prank picnic roommate holiday blunder banquet reunion",
    "Crime": "heist alibi witness vault ransom verdict getaway racket",
    "Fantasy": "dragon spell kingdom amulet wizard prophecy throne giant",
    "Horror": "crypt curse phantom cellar seance nightmare graveyard scream",
    "Romance": "kiss courtship wedding letter promise waltz embrace rendezvous",
    "Sci-Fi": "orbit android galaxy signal reactor starship clone wormhole",
    "Western": "canyon sheriff saloon frontier outlaw stagecoach ranch prairie",
    "Documentary": "glacier archive harvest migration factory reef census habitat",
    "Musical": "chorus encore melody overture ballad cabaret audition duet",
    "Sport": "marathon trophy rematch coach stadium league sprint underdog",
    "War": "siege convoy trench armistice regiment blockade bunker retreat",
}
_ADJECTIVES = (
    "last silent broken golden hidden distant crimson endless forgotten midnight second lonely "
    "burning frozen secret little northern restless stolen unlikely final hollow bright wild "
    "curious bitter perfect strange quiet reckless"
)
GENRES = np.array(list(_WORDS), dtype=object)


def describe_items(first: np.ndarray, second: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """One row an item, given its two tastes (equal if it has one). Tastes share genres in turn."""
    n_items = len(first)
    first, second = first % len(GENRES), second % len(GENRES)
    words = np.array([text.split() for text in _WORDS.values()], dtype=object)
    adjectives = np.array(_ADJECTIVES.split(), dtype=object)
    adjective = rng.choice(adjectives, n_items)
    start = rng.integers(words.shape[1], size=n_items)
    step = rng.integers(1, 4, size=n_items)
    subject, topic, ending = (
        words[genre, (start + place * step) % words.shape[1]]
        for place, genre in enumerate([first, first, second])
    )
    year = 2018 - np.minimum(rng.exponential(15, n_items), 88).astype(np.int64)

    name = pd.Series("the " + adjective + " " + subject).str.title()
    part = name.groupby(name).cumcount() + 1
    name = name.where(part == 1, name + " " + part.astype(str))
    description = "A tale of the " + adjective + " " + subject + ", the " + topic
    items = pd.DataFrame(
        {
            "title": name + " (" + pd.Series(year).astype(str) + ")",
            "year": pd.array(year, dtype="Int64"),
            "genres": GENRES[first] + np.where(first == second, "", "|" + GENRES[second]),
            "description": description + " and the " + ending + ".",
        }
    )
    for genre in range(first.max() + 1):
        items[GENRES[genre]] = ((first == genre) | (second == genre)).astype(np.int64)
    return items.set_axis(pd.RangeIndex(1, n_items + 1, name="item"))
