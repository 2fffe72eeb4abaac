"""Numbers written in digits or in English words."""

import re
import unicodedata
from decimal import Decimal

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_ADDENDS = (
    {word: value for value, word in enumerate(_SMALL)}
    | {word: 10 * value for value, word in enumerate(_TENS, 2)}
    | {"couple": 2, "pair": 2, "both": 2, "once": 1, "twice": 2}
)
_MULTIPLIERS = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 1_000,
    "grand": 1_000,
    "lakh": 100_000,
    "lakhs": 100_000,
    "million": 1_000_000,
    "crore": 10_000_000,
    "billion": 1_000_000_000,
}
_NUMBER_WORD = f"(?:{'|'.join(sorted(_ADDENDS | _MULTIPLIERS, key=len, reverse=True))})\\b"
_MULTIPLIER = f"(?:{'|'.join(_MULTIPLIERS)})\\b"
_DIGITS = (
    r"(?:[1-9]\d{0,2}(?:(?:(?:,\d{2,3}){0,8},\d{3}|(?:['’]\d{3})+)(?!\d)(?:\.\d+)?"
    r"|(?:(?:\.\d{3}){2,}|\.\d{3}(?=,\d)|(?:[ \u00a0\u202f]\d{3})+\b)(?!\d)(?:,\d\d?)?)"
    r"|\d+(?:[.,]\d+)?|(?<![\w.])\.\d+)"
)
_FRACTION = r"(?:[1-7]/[2348](?![\d/])|[¼½¾⅓⅔])"

NUMBER_PATTERN = (
    rf"(?:(?:\d+ (?=\d/)|\d+ ?(?=[¼½¾⅓⅔]))?{_FRACTION}|{_DIGITS}(?: ?{_MULTIPLIER})?"
    rf"|\b(?:half|(?:a |three )?quarters? of(?= an?\b))(?: an?\b)?(?: {_MULTIPLIER})?"
    rf"|\b(?:an? )?{_NUMBER_WORD}(?:(?:[ -]|(?<=[dn]) and ){_NUMBER_WORD}){{0,12}}(?: of\b)?)"
    rf"(?: and a half(?: {_MULTIPLIER})?)?"
)
_TOKEN = re.compile(rf"(?P<fraction>{_FRACTION})|(?P<digits>{_DIGITS})|and a half|[a-z]+")


def parse_number(text: str) -> Decimal:
    """`text` matches NUMBER_PATTERN, or is an indefinite article, which counts as 1.

    Raises ValueError for words that are no single number: "four fifty" may be 4.50 or 450.
    """
    total, group = Decimal(0), None
    for match in _TOKEN.finditer(text.lower()):
        token = match[0]
        if match["fraction"]:
            numerator, denominator = re.findall(r"\d", unicodedata.normalize("NFKC", token))
            group = (group or 0) + Decimal(numerator) / Decimal(denominator)
        elif match["digits"]:
            group = _parse_digits(token)
        elif token.endswith("half"):
            group = (group or 0) + Decimal("0.5")
        elif token.startswith("quarter"):
            group = (group or Decimal(1)) / 4
        elif token in _ADDENDS:
            if group and group % (10 if _ADDENDS[token] < 10 and group % 100 != 10 else 100):
                raise ValueError(f"{text!r} is not a single number")
            group = (group or Decimal(0)) + _ADDENDS[token]
        elif token in _MULTIPLIERS:
            group = (group or Decimal(1)) * _MULTIPLIERS[token]
            if _MULTIPLIERS[token] >= 1_000:
                total, group = total + group, Decimal(0)
    return total + (1 if group is None else group)


def _parse_digits(digits: str) -> Decimal:
    digits = re.sub(r"['’\s]", "", digits)
    if re.fullmatch(r"[\d.]+,\d\d?|0,\d+", digits):  # a decimal comma
        return Decimal(digits.replace(".", "").replace(",", "."))
    return Decimal(re.sub("[.,]" if digits.count(".") > 1 else ",", "", digits))
