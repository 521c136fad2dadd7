"""The one error for a user's mistake, and helpers that make its message teach."""

from collections.abc import Iterable
from difflib import get_close_matches


class FitwrightError(ValueError):
    """A mistake that the user can put right. The message gives the cause and the way out."""


def quoted(value: object, most: int = 60) -> str:
    text = str(value)
    return repr(text if len(text) <= most else text[:most] + "...")


def listing(values: Iterable[object], most: int = 12) -> str:
    names = [quoted(value) for value in values]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def unknown(what: str, name: object, choices: Iterable[object], where: str = "") -> FitwrightError:
    names = [str(choice) for choice in choices]
    close = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {quoted(close[0])}?" if close else ""
    place = f" in {where}" if where else ""
    return FitwrightError(
        f"There is no {what} {quoted(name)}{place}.{hint} Choose from {listing(names, 40)}."
    )
