"""Infers the order of day, month and year from all the numeric dates of a file."""

from collections import Counter
from datetime import date
from functools import lru_cache

from memchat.formats.source import LineLocation, Source

type DateComponents = tuple[str, str, str]

DATE_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

_BUDDHIST_ERA_OFFSET = 543  # the calendar of Thai phones
_MIN_BUDDHIST_YEAR = 2400


@lru_cache(maxsize=4096)
def parse_date(order: str, components: DateComponents) -> date | None:
    """None if `components` are not a valid date in `order`."""
    fields = dict(zip("ymd" if len(components[0]) == 4 else order, components, strict=True))
    if len(fields["y"]) not in (2, 4):
        return None
    year = int(fields["y"])
    if year < 100:
        year += 2000 if year < 69 else 1900
    elif year >= _MIN_BUDDHIST_YEAR:
        year -= _BUDDHIST_ERA_OFFSET
    try:
        return date(year, int(fields["m"]), int(fields["d"]))
    except ValueError:
        return None


class DateOrderDetector:
    def __init__(self, source: Source) -> None:
        self._source = source
        specified_order = source.context.date_order
        self._orders = [specified_order] if specified_order else list(DATE_ORDERS)
        self._inversion_counts: Counter[str] = Counter()
        self._previous: DateComponents | None = None
        self._first_lines: dict[DateComponents, LineLocation] = {}  # one entry per distinct date

    def find_valid_orders(self, components: DateComponents) -> list[str]:
        return [order for order in self._orders if parse_date(order, components)]

    def add_sample(self, components: DateComponents, is_chronological: bool = False) -> None:
        """A chronological sample is expected not to precede the previous chronological one."""
        self._first_lines.setdefault(components, self._source.line)
        valid_orders = self.find_valid_orders(components)
        if not valid_orders:
            raise ValueError(self._describe_invalid_date(components))
        self._orders = valid_orders
        if is_chronological:
            for order in valid_orders if self._previous else ():
                previous, current = parse_date(order, self._previous), parse_date(order, components)
                self._inversion_counts[order] += bool(previous and current and current < previous)
            self._previous = components

    def infer_order(self) -> str:
        orders = self._orders
        # Almost any date with a two-digit year is also valid year first. That order is plausible
        # only if the first component has fewer distinct values than the last.
        first_values, last_values = (
            {components[index] for components in self._first_lines} for index in (0, -1)
        )
        if len(orders) > 1 and len(first_values) >= len(last_values):
            orders = [order for order in orders if order != "ymd"]
        orders = [order for order in orders if not self._inversion_counts[order]] or orders
        for components, line in self._first_lines.items():
            dates = {order: parse_date(order, components) for order in orders}
            if len(set(dates.values())) > 1:
                self._source.line = line
                options = " or ".join(f"--date-order {order} ({dates[order]})" for order in orders)
                raise ValueError(
                    f"the order of day and month in {'/'.join(components)} is ambiguous; "
                    f"choose {options}"
                )
        return orders[0]

    def get_notes(self, order: str) -> list[str]:
        if all(len(components[0]) == 4 for components in self._first_lines):
            return []
        return [f"Dates were read {DATE_ORDERS[order]}."]

    def _describe_invalid_date(self, components: DateComponents) -> str:
        text = "/".join(components)
        if not any(parse_date(order, components) for order in DATE_ORDERS):
            return f"{text} is not a date"
        cause = "as --date-order says" if self._source.context.date_order else "as earlier ones are"
        return f"the date {text} cannot be read {DATE_ORDERS[self._orders[0]]}, {cause}"
