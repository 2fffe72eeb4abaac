"""Splits text in any script into words, and computes the ids that G indexes and O matches."""

import threading
import unicodedata
import zlib

import numpy as np
import regex
import Stemmer

from memchat.input.slot import ID_TYPE, Ids

Span = tuple[int, int]

# Scripts that put no space between words or, in Korean, before particles.
UNSPACED_CHARACTER = (
    r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
    r"&&[\p{L}\p{N}]]"
)
LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED_CHARACTER}]"
_WORD = regex.compile(rf"(?V1)(?P<unspaced>{UNSPACED_CHARACTER}\p{{M}}*)|{LETTER}+|\p{{So}}")
_ACCENTS = regex.compile(r"[\u0300-\u036f]")

# Porter2. The original Porter stemmer reduces "Inês" to "in", and "one" to "on".
_stemmer = Stemmer.Stemmer("english", maxCacheSize=0)
_stemmer_lock = threading.Lock()  # PyStemmer's objects are not thread-safe


def find_words(text: str) -> list[Span]:
    """Never empty. In a script with no spaces, the words are character unigrams and bigrams."""
    spans: list[Span] = []
    previous_character: Span | None = None
    for match in _WORD.finditer(text):
        if match["unspaced"] and previous_character and previous_character[1] == match.start():
            spans.append((previous_character[0], match.end()))
        spans.append(match.span())
        previous_character = match.span() if match["unspaced"] else None
    return spans or [(0, len(text))]


def strip_accents(word: str) -> str:
    return word if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", word))


def stem_word(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


def compute_word_id(word: str) -> int:
    """The same for spellings that differ in case, accents or an English ending."""
    return zlib.crc32(stem_word(strip_accents(word).casefold()).encode()) >> 1


def compute_word_ids(text: str, spans: list[Span]) -> Ids:
    return np.array([compute_word_id(text[start:stop]) for start, stop in spans], ID_TYPE)


def compute_name_ids(name: str | None) -> list[int]:
    return compute_word_ids(name, find_words(name)).tolist() if name else []


def split_plain_words(text: str) -> tuple[str, ...]:
    """Returns case-folded words with no punctuation, for the papers' networks."""
    return tuple(text[start:stop].casefold() for start, stop in find_words(text))


def get_word_set(text: str) -> set[str]:
    """For comparing answers. Never empty: articles count only where there is nothing else."""
    words = set(split_plain_words(text))
    return words - {"a", "an", "the"} or words
