import re
import string
from itertools import pairwise

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from sklearn_recsys import token_pattern


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("क्रिकेट मैच में जीत।", "क्रिकेट मैच में जीत"),
        ("தமிழ் மொழி", "தமிழ் மொழி"),
        ("كَتَبَ الدرسَ،", "كَتَبَ الدرسَ"),
        ("می\u200cخواهم ما\u200c", "می\u200cخواهم ما"),
        ("за\u0301мок и ключ", "за\u0301мок ключ"),
        ("한국어 문장", "한국어 문장"),
        ("足球比赛，猫。𠮷野", "足球 球比 比赛 猫 𠮷野"),
        ("新iPhone手机2024年", "新 iPhone 手机 2024 年"),
        ("人々とコーヒー", "人々 々と とコ コー ーヒ ヒー"),
        ("ที่นี่ดี ๒๕๖๗", "ที่นี่ นี่ดี ๒๕๖๗"),
        ("good\ufe0f 1\ufe0f\u20e3 \u2764\ufe0f", "good"),
    ],
)
def test_tokens(text, tokens):
    assert re.findall(token_pattern(), text) == tokens.split()


def random_texts(characters):
    rng = np.random.default_rng(0)
    return ["".join(rng.choice(list(characters), rng.integers(30))) for _ in range(500)]


def test_latin_text_is_split_as_by_default():
    ours = CountVectorizer(token_pattern=token_pattern()).build_analyzer()
    default = CountVectorizer().build_analyzer()
    for text in random_texts(string.printable + "éßñœ½’—£\xa0   "):
        assert ours(text) == default(text)


def test_unspaced_text_gives_every_pair_with_its_marks():
    for text in random_texts(["ก", "ที่", "ดี", "球", "の", " "]):
        expected = []
        for run in text.split():
            characters = re.findall(".[\u0e35\u0e48]*", run)
            expected += [a + b for a, b in pairwise(characters)] or [run]
        assert re.findall(token_pattern(), text) == expected
