"""Splits text into sentences, and long messages into passages."""

import regex

from memchat.input.words import Span

MAX_PASSAGE_CHARACTERS = 400

_SENTENCE_BOUNDARY = regex.compile(
    r"""[.!?…]["'”’)\]]?(?<!\b\p{Lu}[rst]{0,2}\.)\s+  # but not after "Dr.", "Mrs." or an initial
      | [。！？]+\s*
      | \n\s*""",
    regex.VERBOSE,
)
_CHUNK = regex.compile(  # ends at whitespace where possible
    rf"(?s).{{1,{MAX_PASSAGE_CHARACTERS - 1}}}(?:\s|\Z)|.{{1,{MAX_PASSAGE_CHARACTERS}}}"
)


def find_sentences(text: str) -> list[Span]:
    """The spans cover the text: each ends where the next begins."""
    text_start = len(text) - len(text.lstrip())
    boundaries = [
        match.end()
        for match in _SENTENCE_BOUNDARY.finditer(text, text_start)
        if match.end() < len(text)
    ]
    return list(zip([0, *boundaries], [*boundaries, len(text)], strict=True))


def find_passages(text: str) -> list[Span]:
    """Returns runs of whole sentences that fit a memory slot. A short message is one passage."""
    passages: list[Span] = []
    for sentence in find_sentences(text):
        for match in _CHUNK.finditer(text, *sentence):
            if passages and match.end() - passages[-1][0] <= MAX_PASSAGE_CHARACTERS:
                passages[-1] = (passages[-1][0], match.end())
            else:
                passages.append(match.span())
    return [(start, stop) for start, stop in passages if not text[start:stop].isspace()]
