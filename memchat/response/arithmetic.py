"""The operators on numbers and amounts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from memchat.input.amounts import (
    Amount,
    IncompatibleAmountsError,
    convert_to_common_unit,
    parse_amount,
)
from memchat.input.question import Question
from memchat.response.program import Operand, Program


def get_term_value(text: str) -> int:
    """A term that is not a number names one counted item."""
    digits = text.replace(",", "")
    return int(digits) if digits.isdecimal() else 1


def count_terms(program: Program, question: Question) -> str:
    terms = (_get_sign(operand) * get_term_value(operand.text) for operand in program.operands)
    return str(max(0, sum(terms)))


def count_messages(program: Program, question: Question) -> str:
    return str(len(program.operands))


def compute_total(program: Program, question: Question) -> str | None:
    """A difference is given as its magnitude, since the reader cannot tell which side is larger."""
    terms: list[Amount] = []
    try:
        for operand in program.operands:
            if (amount := parse_amount(operand.text)) is None:
                return None
            if operand.connector in ("times", "over"):
                terms[-1] = _multiply_amounts(
                    terms[-1], amount, is_division=operand.connector == "over"
                )
            else:
                terms.append(replace(amount, value=_get_sign(operand) * amount.value))
        total = _add_terms(terms)
        return str(replace(total, value=abs(total.value)))
    except IncompatibleAmountsError, ArithmeticError:
        return None


def _add_terms(terms: Sequence[Amount]) -> Amount:
    """In "£40 + 10%", the percentage is of the sum before it."""
    converted, total = convert_to_common_unit(terms), Decimal(0)
    is_percentage = terms[0].suffix == "%"
    for term, amount in zip(terms, converted, strict=True):
        is_relative = term.suffix == "%" and not is_percentage
        total += total * term.value / 100 if is_relative else amount.value
    suffix = "" if converted[0].suffix == "%" and not is_percentage else converted[0].suffix
    return Amount(total, converted[0].unit, suffix)


def select_extreme(select: Callable[..., int], program: Program, question: Question) -> str | None:
    """`select` is `min` or `max`. The operands are names and values in turn."""
    keys = _compute_sort_keys(program.operands[1::2])
    if not keys:
        return None
    index = select(range(len(keys)), key=keys.__getitem__)
    names = zip(program.operands[::2], keys, strict=True)
    return " and ".join(dict.fromkeys(name.text for name, key in names if key == keys[index]))


def _compute_sort_keys(values: Sequence[Operand]) -> list[Any] | None:
    if any(value.sent_on for value in values):
        periods = [value.period for value in values if value.period]
        keys = [(p.first, p.time_of_day.first_minute if p.time_of_day else 0) for p in periods]
        return keys if len(keys) == len(values) else None
    amounts = [amount for value in values if (amount := parse_amount(value.text))]
    if len(amounts) < len(values):
        return None
    try:
        return [amount.value for amount in convert_to_common_unit(amounts)]
    except IncompatibleAmountsError, ArithmeticError:
        return None


def _multiply_amounts(left: Amount, right: Amount, is_division: bool) -> Amount:
    if is_division and left.unit and right.unit and left.unit.dimension == right.unit.dimension:
        left, right = convert_to_common_unit([left, right])
        return Amount(left.value / right.value)
    if is_division:
        return replace(left, value=left.value / right.value)
    factor = Decimal("0.01") if "%" in (left.suffix, right.suffix) else 1
    # In "6 hours × £15" and "3 tickets × 12", the result has the unit of the price.
    priced = max(left, right, key=lambda amount: (amount.is_money, amount.suffix != "%"))
    suffix = priced.suffix if "" not in (left.suffix, right.suffix) or factor != 1 else ""
    if "k" in (left.suffix, right.suffix):  # "3 × 5k"
        factor, suffix = (factor * 1_000, "") if priced.unit else (factor, "k")
    return Amount(left.value * right.value * factor, priced.unit, suffix)


def _get_sign(operand: Operand) -> int:
    return -1 if operand.connector == "minus" else 1
