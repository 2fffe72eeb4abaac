"""The named days of the year."""

from collections.abc import Callable
from datetime import date, timedelta

from dateutil.easter import easter
from dateutil.relativedelta import FR, MO, TH, relativedelta

# A pattern, and the function from a year to the day.
HOLIDAYS: dict[str, Callable[[int], date]] = {
    r"(?:christmas|xmas)(?: day)?": lambda year: date(year, 12, 25),
    r"(?:christmas|xmas) eve": lambda year: date(year, 12, 24),
    r"boxing day": lambda year: date(year, 12, 26),
    r"new year['’]?s eve|nye|hogmanay": lambda year: date(year, 12, 31),
    r"new year['’]?s day": lambda year: date(year, 1, 1),
    r"valentine['’]?s(?: day)?": lambda year: date(year, 2, 14),
    r"(?:st\.? )?patrick['’]?s day": lambda year: date(year, 3, 17),
    r"hallowe['’]?en": lambda year: date(year, 10, 31),
    r"bonfire night": lambda year: date(year, 11, 5),
    r"good friday": lambda year: easter(year) - timedelta(days=2),
    r"easter(?: sunday| day)?": easter,
    r"easter monday": lambda year: easter(year) + timedelta(days=1),
    r"labor day": lambda year: date(year, 9, 1) + relativedelta(weekday=MO),
    r"thanksgiving": lambda year: date(year, 11, 22) + relativedelta(weekday=TH),
    r"black friday": lambda year: date(year, 11, 23) + relativedelta(weekday=FR),
}
