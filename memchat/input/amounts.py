"""Amounts with their units, and exact arithmetic on them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

from memchat.input.numbers import NUMBER_PATTERN, parse_number


class Unit(NamedTuple):
    dimension: str  # each currency is a dimension of its own, so no two are ever added
    scale: Decimal
    symbol: str


def _define_units(dimension: str, scale_of_names: dict[str, str]) -> dict[str, Unit]:
    return {
        name: Unit(dimension, Decimal(scale), names.split()[0])
        for names, scale in scale_of_names.items()
        for name in names.lower().split()
    }


_CURRENCY_SIGNS = "£$€₹¥₦₱₩₺₪฿₫₽₴₵"
# Each currency's symbol, then its other names.
_CURRENCIES = (
    "£ gbp quid|$ usd us$ dollar dollars buck bucks|€ eur euro euros|₹ inr rs rupee rupees"
    "|¥ jpy yen|₦ ngn naira|₱ php|₩ krw won|₺ tl lira|₪ ils nis shekel shekels|฿ thb baht"
    "|₫ vnd dong|₽ rouble roubles ruble rubles|₴ uah hryvnia|₵ ghs cedi cedis|pesos peso"
    "|kr krona kronor kroner|rand zar r|CHF franc francs|PLN zł zl zloty|CZK kč koruna"
    "|HUF forint|AED dirham dirhams|KES ksh|shillings|BRL r$ reais|CNY rmb yuan|MYR rm ringgit"
    "|IDR rp rupiah|BDT tk taka|AUD a$ au$|CAD c$ ca$|NZD nz$|SGD s$|HKD hk$|MXN mx$|SEK|NOK|DKK"
    "|PKR|EGP|RON lei"
).split("|")
_STOPWATCH = Unit("stopwatch", Decimal(1), ":")  # "1:30" may be hours or minutes
_UNITS = (
    {
        name: unit
        for names in _CURRENCIES
        for name, unit in _define_units(names.split()[0], {names: "1"}).items()
    }
    | _define_units("£", {"p pence": "0.01"})
    | _define_units(
        "mass",
        {
            "tonnes tonne": "1000000",
            "kg kgs kilo kilos kilogram kilograms": "1000",
            "g gram grams": "1",
            "mg": "0.001",
            "lb lbs": "453.59237",
            "oz ounce ounces": "28.349523125",
            "st stone": "6350.29318",
        },
    )
    | _define_units(
        "length",
        {
            "km kms kilometre kilometres kilometer kilometers": "1000",
            "m metre metres meter meters": "1",
            "cm": "0.01",
            "mm": "0.001",
            "miles mile mi": "1609.344",
            "yards yard yds yd": "0.9144",
            "ft foot feet": "0.3048",
            "inches inch": "0.0254",
        },
    )
    | _define_units("volume", {"litres litre liters liter l": "1000", "ml": "1"})
    | _define_units(
        "time",
        {
            "seconds second secs sec s": "1",
            "minutes minute mins min": "60",
            "hours hour hrs hr h": "3600",
            "days day": "86400",
            "nights night": "86400",
            "weeks week wks wk": "604800",
        },
    )
    # These have no fixed ratio to the units above.
    | _define_units("calendar", {"months month mths": "1", "years year yrs yr": "12"})
    | _define_units("gallons", {"gallons gallon gal": "8", "pints pint": "1"})
)
_PHYSICAL_DIMENSIONS = ("mass", "length", "volume", "time", "calendar", "gallons", "stopwatch")
# What the second number of "1h20m", "11st 4" or "5ft 10" measures.
_MINOR_UNITS = {"hours": "min", "minutes": "s", "st": "lb", "lb": "oz", "ft": "inch"}
_MAGNITUDES = {"k": 10**3, "m": 10**6, "mn": 10**6, "mil": 10**6, "b": 10**9, "bn": 10**9}
MAX_RACE_KILOMETRES = 100
_BANKNOTES = {"fiver": 5, "tenner": 10}
_AMOUNT = re.compile(
    rf"(?P<prefix>\b[a-z]{{1,2}}\$|[{_CURRENCY_SIGNS}]|\b[a-z]{{1,3}}(?:\.(?= ?\d)|(?= ?\d)))? ?"
    rf"(?P<number>{NUMBER_PATTERN}|\ban?\b(?= (?:hour|minute|day|night|week|month|year|mile|kilo"
    r"|litre|liter|pint|quid|pound|dollar|buck|euro|fiver|tenner))"
    r"|\b(?=fiver|tenner))"
    rf"(?:(?P<magnitude>{'|'.join(_MAGNITUDES)})(?: ?(?=[{_CURRENCY_SIGNS}])| (?=[^\W\d])))?"
    rf"(?P<suffix>[ -]?(?:per cent|[^\W\d]+|[%{_CURRENCY_SIGNS}]))?(?P<half> and a half)?",
    re.IGNORECASE,
)
_FEET_AND_INCHES = re.compile(r"\b(\d)['’] ?(1[01]|\d)(?!\d)")
_STOPWATCH_TIME = re.compile(r"\b\d{1,3}(?::[0-5]\d){1,2}(?!\d| ?[ap]m)")


class IncompatibleAmountsError(ValueError):
    pass


@dataclass(frozen=True)
class Amount:
    value: Decimal
    unit: Unit | None = None
    suffix: str = ""  # as written, where the unit is not in the table: "lengths", "k"

    @property
    def is_money(self) -> bool:
        return self.unit is not None and self.unit.dimension not in _PHYSICAL_DIMENSIONS

    def __str__(self) -> str:
        if self.unit == _STOPWATCH:
            minutes, seconds = divmod(round(self.value), 60)
            hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
            return f"{hours}:{seconds:02}"
        if self.unit == _UNITS["p"] and self.value >= 100:
            return str(Amount(self.value / 100, _UNITS["£"]))
        is_exact = not self.is_money and not self.value.scaleb(3) % 1
        rounded = self.value.quantize(Decimal("0.001" if is_exact else "0.01"), ROUND_HALF_UP)
        has_cents = (self.is_money or self.value.as_tuple().exponent == -2) and rounded % 1
        digits = f"{rounded:,.2f}" if has_cents else f"{rounded.normalize():,f}"
        symbol = self.unit.symbol if self.unit else self.suffix
        if self.unit and symbol[-1] in _CURRENCY_SIGNS:
            return symbol + digits
        if self.unit and digits == "1":
            symbol = symbol.removesuffix("s").replace("inche", "inch")
        return digits + symbol if symbol in ("", "%", "k", "p") else f"{digits} {symbol}"


def parse_amount(text: str) -> Amount | None:
    """The first amount in `text`. "1h 20min" and "11st 4lb" come back in their smallest unit."""
    if stopwatch := _STOPWATCH_TIME.search(text):
        fields = reversed(stopwatch[0].split(":"))
        return Amount(Decimal(sum(int(n) * 60**i for i, n in enumerate(fields))), _STOPWATCH)
    try:
        amounts = list(
            map(_convert_match, _AMOUNT.finditer(_FEET_AND_INCHES.sub(r"\1ft \2", text)))
        )
    except ValueError, ArithmeticError:
        return None
    if not amounts:
        return None
    amount = amounts[0]
    for part in amounts[1:]:
        if not (major := amount.unit):
            break
        is_unitless = part.unit is None or (part.unit.symbol, major.symbol) == ("m", "hours")
        minor = _UNITS.get(_MINOR_UNITS.get(major.symbol, "")) if is_unitless else part.unit
        if not (minor and minor.dimension == major.dimension and minor.scale < major.scale):
            break
        amount = Amount(amount.value * major.scale / minor.scale + part.value, minor)
    # Before money, a dash is a ledger's notation, which the reader has turned into "minus".
    is_negative = re.match(r"(?i)[-−](?=\d)|minus ", text) and not amount.is_money
    return replace(amount, value=-amount.value) if is_negative else amount


def _convert_match(match: re.Match[str]) -> Amount:
    value = parse_number(match["number"]) + (Decimal("0.5") if match["half"] else 0)
    written_suffix, magnitude = (
        (match["suffix"] or "").strip(" -"),
        (match["magnitude"] or "").lower(),
    )
    suffix = re.sub("^per ?cent$", "%", written_suffix.lower())
    if banknote := _BANKNOTES.get(suffix.removesuffix("s")):
        return Amount(value * banknote, _UNITS["£"])
    prefix = (match["prefix"] or "").lower().rstrip(".")
    for name in (prefix, suffix):
        other_dollar = Unit(name, Decimal(1), name.upper()) if name.endswith("$") else None
        if (unit := _UNITS.get(name, other_dollar)) and Amount(value, unit).is_money:
            if re.fullmatch(r"[1-9]\d{0,2}\.\d\d0", match["number"]):  # "€1.200", but not "€1.659"
                value = Decimal(match["number"].replace(".", ""))
            return Amount(value * _MAGNITUDES.get(magnitude or suffix, 1), unit)
    if magnitude and (suffix.startswith("pound") or (magnitude == "k" and suffix in _UNITS)):
        value *= _MAGNITUDES[magnitude]
    elif magnitude:  # "5k run", "20m of cable"
        suffix = magnitude
    if suffix not in _UNITS and not magnitude and re.fullmatch("[A-Z]{3}", written_suffix):
        return Amount(value, Unit(written_suffix, Decimal(1), written_suffix))  # a currency code
    return Amount(value, _UNITS.get(suffix), "" if suffix in _UNITS else suffix)


def _infer_unit(amount: Amount, others: Sequence[Unit]) -> Amount:
    """The other amounts say what "pounds" and "k" measure, and of which currency "cents" are."""
    if not others:
        return amount
    if amount.suffix in ("pound", "pounds"):
        return Amount(amount.value, _UNITS["lb" if others[0].dimension == "mass" else "£"])
    if amount.suffix == "k" and others[0].dimension == "length":
        return Amount(amount.value, _UNITS["km"])
    if amount.suffix in ("cent", "cents", "c"):
        has_cents = Amount(amount.value, others[0]).is_money and others[0].dimension != "£"
        return Amount(amount.value / 100, others[0] if has_cents else _UNITS["$"])
    return amount


def convert_to_common_unit(amounts: Sequence[Amount]) -> list[Amount]:
    """A bare number takes the unit of the others. Raises if two dimensions are mixed."""
    if any(amount.suffix == "k" and abs(amount.value) > MAX_RACE_KILOMETRES for amount in amounts):
        amounts = [  # "2.4m less 900k" is not a distance
            Amount(amount.value * 10**6) if amount.unit == _UNITS["m"] else amount
            for amount in amounts
        ]
    known_units = [amount.unit for amount in amounts if amount.unit]
    amounts = [_infer_unit(amount, known_units) for amount in amounts]
    units = [amount.unit for amount in amounts if amount.unit]
    if len({unit.dimension for unit in units}) > 1:
        raise IncompatibleAmountsError(", ".join(unit.symbol for unit in units))
    suffixes = [amount.suffix for amount in amounts if amount.suffix]
    common_unit = max(units, key=lambda unit: unit.scale, default=None)
    if any(unit.symbol in ("seconds", "minutes", "lb") for unit in units):  # no one says 1.33 hours
        common_unit = min(units, key=lambda unit: unit.scale)
    # "5k" stays 5k beside other small numbers, and is 5000 otherwise.
    k_is_thousand = common_unit is not None or any(
        abs(amount.value) >= 100 for amount in amounts if amount.suffix != "k"
    )

    def convert_value(amount: Amount) -> Decimal:
        if amount.unit and common_unit:
            return amount.value * amount.unit.scale / common_unit.scale
        return amount.value * (1_000 if amount.suffix == "k" and k_is_thousand else 1)

    suffix = next((text for text in suffixes if text != "k" or not k_is_thousand), "")
    return [Amount(convert_value(amount), common_unit, suffix) for amount in amounts]
