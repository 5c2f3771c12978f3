"""A token pattern that finds words in any script."""

from functools import cache

import numpy as np

# Variation selectors are marks too, but they only choose a glyph, as they do for emoji.
_MARKS = r"[[\p{Mn}\p{Mc}]--\p{Block=Variation_Selectors}]"
# Unicode's rules of word breaks leave out the letters whose words only a dictionary can find.
_UNSPACED = r"[[\p{L}\p{Nl}]&&[\p{Word_Break=Other}\p{scx=Han}\p{scx=Katakana}]]"
_JOINERS = r"\p{Join_Control}"
# The pattern treats ASCII apart only for speed: `re` searches a long class range by range.
_NOT_ASCII = r"[^\x00-\x7f]"


@cache
def token_pattern() -> str:
    """Return a pattern for a vectorizer's `token_pattern=` that finds words in any script.

    A word has two or more characters, as in scikit-learn's default, so English is split as it is
    there. Unlike the default, a word keeps its combining marks, such as the vowel signs of Hindi
    and Tamil. Scripts that are written without spaces, such as Chinese, Japanese and Thai, give
    every pair of neighbouring characters, each with its marks, or a character that stands alone.

    Returns
    -------
    str
        A regular expression for Python's `re`. Being text, it can be saved with its vectorizer.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> from sklearn_recsys import token_pattern
    >>> split = TfidfVectorizer(token_pattern=token_pattern()).build_analyzer()
    >>> split("A cricket match, क्रिकेट मैच, 足球比赛")
    ['cricket', 'match', 'क्रिकेट', 'मैच', '足球', '球比', '比赛']
    """
    marks, unspaced, joiners = map(_ranges, (_MARKS, _UNSPACED, _JOINERS))
    letter = rf"[^\W{unspaced}]"
    word = rf"{letter}(?:[a-zA-Z0-9_]+|(?={_NOT_ASCII})[{joiners}]?(?:{letter}|[{marks}]))+"
    character = f"[{unspaced}][{marks}]*"
    # Pairs overlap, so a lookahead captures the token, and the match then moves past a word or a
    # pair's first character. A run's last character goes with the one before, or it would be
    # taken to stand alone.
    token = f"{word}|(?:{character}){{1,2}}"
    step = rf"(?![{unspaced}])\1|{character}(?:{character}(?![{unspaced}{marks}]))?"
    return rf"(?=\w|{_NOT_ASCII})(?=({token}))(?:{step})"


def _ranges(properties: str) -> str:
    """The inside of a character class for `re`, which knows no Unicode properties."""
    import regex  # it is slow to import, and few programs get here

    code_points = np.arange(0x110000, dtype="<u4")
    characters = code_points.tobytes().decode("utf-32-le", "surrogatepass")
    runs = regex.findall(f"{properties}+", characters, regex.VERSION1)
    return "".join(f"{run[0]}-{run[-1]}" for run in runs).encode("unicode_escape").decode()
