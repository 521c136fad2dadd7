"""Dates in their many spellings, as seconds since 1970 in UTC."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Array, Matrix
from fitwright.data.cells import FEW_CELLS, as_text, decoded, distinct, gap_words
from fitwright.data.source import Sheet

DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
PARTS = ("day count", "month", "day of month", "weekday", "hour")

_SAY_WHICH = "Say how to read the file with --set dates=day-first or --set dates=month-first."
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
# Hours ahead of UTC: the names of RFC 5322, and others that have one meaning only.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7}
_ZONES |= {"mdt": -6, "pst": -8, "pdt": -7, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"kst": 9, "hkt": 8, "sgt": 8, "aest": 10, "aedt": 11}
_MONTH = rf"(?P<month>(?:{'|'.join(_MONTHS)})[a-z]{{0,6}})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? (?:at )?)(?P<hour>\d\d?):?(?P<minute>\d\d)(?::?(?P<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>"
    + "|".join(_ZONES)
    + r")?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?"
)
_SPELLINGS = [
    re.compile(_WEEKDAY + day + _TIME)
    for day in (
        r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)日?",
        rf"(?P<first>\d\d?)(?P<between>[-/])(?P<next>\d\d?)(?P=between){_YEAR}",
        rf"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_DAY}[- /]?{_MONTH},?[- /]?{_YEAR}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        r"(?P<year>(?:19|20)\d\d)[-/年](?P<month>\d\d?)月?",
        rf"{_MONTH}[- ](?P<year>\d{{4}})",
    )
]


def tidy(text: str | None) -> str:
    return " ".join(unicodedata.normalize("NFKC", text or "").lower().split())


def readings(text: str) -> tuple[float, float]:
    """The instant if the day comes first, and if the month does; NaN where there is none."""
    found = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if not found:
        return np.nan, np.nan
    parts = found.groupdict("")
    if "first" in parts:
        first, following = parts["first"], parts["next"]
        return _instant(parts, following, first), _instant(parts, first, following)
    return (_instant(parts, parts["month"], parts.get("day", "1")),) * 2


def _instant(parts: dict[str, str], month: str, day: str) -> float:
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # the POSIX rule
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        moment = datetime(year, number, int(day), hour, int(parts["minute"] or 0), tzinfo=UTC)
    except ValueError:
        return np.nan
    offset = 3600 * int(parts["hours"] or 0) + 60 * int(parts["minutes"] or 0)
    second = float(parts["second"].replace(",", ".") or 0) - 3600 * _ZONES.get(parts["zone"], 0)
    return moment.timestamp() + second + (offset if parts["sign"] == "-" else -offset)


def is_temporal(cells: pa.Array) -> bool:
    return bool(pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type))


def _seconds(cells: pa.Array) -> Array:
    moments = cells.to_numpy(zero_copy_only=False).astype("datetime64[us]")
    return np.asarray((moments - np.datetime64(0, "us")) / np.timedelta64(1, "s"))


def read_dates(sheet: Sheet, name: str, usual_order: str | None = None, way_out: str = "") -> Array:
    """Seconds, with NaN for gaps. `usual_order` is how training read 01/02/2024."""
    cells = decoded(sheet.cells.column(name))
    if is_temporal(cells):
        return _seconds(cells)
    text = as_text(cells)
    if len(text) > FEW_CELLS and not sheet.source.options.missing:
        for iso in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with suppress(pa.ArrowInvalid):
                return _seconds(text.cast(iso))
    spellings, of_cell = distinct(text)
    words, gaps = [tidy(spelling) for spelling in spellings], gap_words(sheet.source.options)
    both = np.array([readings(word) for word in words])[of_cell]
    is_gap = np.array([word in gaps for word in words])[of_cell]
    order = _order(sheet, name, both, usual_order)
    seconds = both[:, int(order == MONTH_FIRST)]
    if (unreadable := np.isnan(seconds) & ~is_gap).any():
        row = int(unreadable.argmax())
        if np.isfinite(both[row]).any():
            raise sheet.unreadable(name, row, f"is not {order}, as the other dates are", _SAY_WHICH)
        raise sheet.unreadable(
            name,
            row,
            "is not a date",
            "Write it as 2024-03-31 or, if it stands for no value, list it in --set missing=..."
            + way_out,
        )
    return np.where(is_gap, np.nan, seconds)


def _order(sheet: Sheet, name: str, both: Matrix, usual: str | None) -> str | None:
    source = sheet.source
    if order := source.options.dates or source.spelling.get(name) or usual:
        return order
    day_first, month_first = np.isfinite(both).sum(axis=0)
    if day_first != month_first:
        source.spelling[name] = DAY_FIRST if day_first > month_first else MONTH_FIRST
    elif (ambiguous := np.abs(both[:, 0] - both[:, 1]) > 0).any():
        row = int(ambiguous.argmax())
        raise sheet.unreadable(name, row, "could have the day or the month first", _SAY_WHICH)
    return source.spelling.get(name)


def calendar_parts(seconds: Array) -> Matrix:
    """One column for each of PARTS."""
    gap = np.isnan(seconds)
    days = np.where(gap, 0, seconds) / 86400
    whole = np.floor(days).astype(np.int64)
    months = whole.astype("datetime64[D]").astype("datetime64[M]")
    day_of_month = whole - months.astype("datetime64[D]").astype(np.int64) + 1
    parts = [days, months.astype(np.int64) % 12 + 1, day_of_month, (whole + 3) % 7]
    hours = np.where(gap, 0, seconds) % 86400 / 3600
    return np.where(gap[:, None], np.nan, np.column_stack([*parts, hours]))
