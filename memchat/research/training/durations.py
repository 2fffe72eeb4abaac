"""Rewrites questions that ask when as questions that ask how long ago. R finds a date for both."""

import random
import re

PREFIX_REWRITES = {
    r"when (did|was|were)\b": [r"how long ago \1", r"how long ago \1", r"how many days ago \1"],
    r"when(?: is|'s|s) (?=the\b|my\b|our\b)": ["how long until ", "how many days till "],
}


def rewrite_as_duration(text: str, rng: random.Random) -> str | None:
    for pattern, replacements in PREFIX_REWRITES.items():
        if match := re.match(pattern, text, re.IGNORECASE):
            prefix = match.expand(rng.choice(replacements))
            return (prefix.capitalize() if text[0].isupper() else prefix) + text[match.end() :]
    return None
