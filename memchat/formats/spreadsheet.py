"""Prevents CSV formula injection: a leading apostrophe makes a spreadsheet cell plain text."""

import re

_FORMULA_PREFIX = r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])"  # `'*` makes escaping reversible
_FORMULA = re.compile(_FORMULA_PREFIX)
_ESCAPED_FORMULA = re.compile(f"'{_FORMULA_PREFIX}")


def escape_formula(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if _ESCAPED_FORMULA.match(cell) else cell
