"""Strings as 64-bit numbers, by arithmetic that an exported graph can repeat."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fitwright.core.arrays import Array

MIXER = np.uint64(0x9E3779B97F4A7C15).astype(np.int64)
FACTORS = np.cumprod(np.full(256, MIXER))  # for each place in a string; every product wraps round
_FIRST, _SECOND = FACTORS[[100, 200]] + 2


def code_points(texts: Sequence[str]) -> tuple[Array, Array]:
    """Of all texts, end to end; and the text that each is in."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le"), "<u4").astype(np.int64)
    return codes, np.repeat(np.arange(len(texts), dtype=np.int32), list(map(len, texts)))


def fingerprints(texts: Sequence[str]) -> Array:
    codes, owners = code_points(texts)
    bounds = np.cumsum([0, *map(len, texts)])
    places = np.arange(len(codes)) - bounds[owners]
    totals = np.append(0, np.cumsum(codes * FACTORS[places % len(FACTORS)]))
    return np.asarray(np.diff(totals[bounds]))


def of_pairs(first: Any, second: Any) -> Any:
    """From the fingerprints of two words."""
    return first * _FIRST + second * _SECOND
