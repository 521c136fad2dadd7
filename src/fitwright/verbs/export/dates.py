"""ISO 8601 dates, from a graph's raw strings."""

import numpy as np

from fitwright.core.arrays import Array
from fitwright.verbs.export.graph import Value
from fitwright.verbs.export.strings import as_characters

_ISO = (
    r"(\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
    r"([T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,9})?)?(Z|[+-]\d\d(:?\d\d)?)?)?)?"
)
PLUS, MINUS, OTHER = 10, 11, 12
_MARKS = {**{str(digit): digit for digit in range(10)}, "+": PLUS, "-": MINUS}
WIDTH, ZONE_FROM = 42, 16  # characters
DAYS_IN_400_YEARS, DAYS_BEFORE_1970 = 146_097, 719_468  # from the first of March in the year 0


def calendar_parts(cells: Value, name: str) -> Value:
    """As `dates.calendar_parts` gives them."""
    graph, is_gap = cells.graph, cells.equals("")
    marks = as_characters(cells.op("StringConcat", cells.alike(" " * WIDTH))).part(0, WIDTH, 1)
    marks = marks.looked_up(_MARKS, OTHER)
    zone_start = ((marks >= PLUS) & (marks <= MINUS)) & (np.arange(WIDTH) >= ZONE_FROM)
    in_zone = zone_start.cast(np.int64).running_sum(1) > 0
    digits = marks.unless(marks > 9, 0).cast(float)

    def number(first: int, factors: Array | list[float]) -> Value:
        return digits.unless(in_zone, 0).part(first, first + len(factors), 1) @ factors

    year, month, day = (
        number(at, 10 ** np.arange(size)[::-1]).cast(np.int64)
        for at, size in ((0, 4), (5, 2), (8, 2))
    )
    days = _days(year, month, day)
    is_valid = cells.op("RegexFullMatch", pattern=_ISO) & (
        is_gap | _month_and_day(days)[1].equals(day)
    )
    seconds = days.cast(float) * 86400 + number(11, [36_000, 3600, 0, 600, 60, 0, 10, 1])
    seconds += number(20, 0.1 ** np.arange(1, 7))
    rank = (in_zone & (marks <= 9)).cast(np.int64)  # of each digit of the zone, from 1
    worth = graph.constant([0.0, 36_000, 3600, 600, 60]).take(
        (rank.running_sum(1) * rank).at_most(4)
    )
    sign = (2 * (marks.equals(PLUS) & zone_start).cast(float).reduce("Sum", keep=False)) - 1
    seconds -= sign * (digits * worth).reduce("Sum", keep=False)
    seconds = seconds.provided(is_valid, f"{name} must be empty or an ISO date, as 2024-03-31 is")
    whole = (seconds / 86400).op("Floor")
    month, day = _month_and_day(whole.cast(np.int64))
    weekday, hour = (whole.cast(np.int64) + 3) % 7, (seconds - whole * 86400) / 3600
    parts = [each.cast(float).new_axis(1) for each in (seconds / 86400, month, day, weekday, hour)]
    return graph.joined(parts).unless(is_gap.new_axis(1), np.nan)


def _days(year: Value, month: Value, day: Value) -> Value:
    """Since 1970. In a year that starts in March, any leap day comes last."""
    year, month = year - (month <= 2), (month + 9) % 12
    leap_days = year / 4 - year / 100 + year / 400
    return 365 * year + leap_days + (153 * month + 2) / 5 + day - 1 - DAYS_BEFORE_1970


def _month_and_day(days: Value) -> tuple[Value, Value]:
    days = (days + DAYS_BEFORE_1970) % DAYS_IN_400_YEARS
    year = (days - days / 1460 + days / 36_524 - days / 146_096) / 365
    days -= 365 * year + year / 4 - year / 100
    month = (5 * days + 2) / 153
    return (month + 2) % 12 + 1, days - (153 * month + 2) / 5 + 1
