"""What an encoder is, and the training rows that it is fitted on."""

from collections.abc import Callable, Iterable, MutableMapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.data.schema import Features
from fitwright.data.splits import Splitter

Encoder: TypeAlias = Callable[[Features], Matrix]
# Returns None where the table has nothing for it to encode.
EncoderFit: TypeAlias = Callable[["Sample"], Encoder | None]
T = TypeVar("T")
ROWS_SORTED = 20_000


def encode(encoder: Encoder, rows: Features) -> Matrix:
    if encoder not in rows.encoded:
        rows.encoded[encoder] = encoder(rows)
    return rows.encoded[encoder]


def encode_all(encoders: tuple[Encoder, ...], rows: Features) -> Matrix:
    parts = [encode(encoder, rows) for encoder in encoders]
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts, axis=1) if parts else np.zeros((len(rows), 1), np.float32)


def side_matrix(encoders: tuple[Encoder, ...], rows: Features) -> Matrix:
    """The columns beside a network's own input, of which there may be none."""
    return encode_all(encoders, rows).astype("f4")[:, : None if encoders else 0]


@dataclass(frozen=True)
class Sample:
    """Training rows, with the encoders fitted on them so far.

    An encoder that learns from the target leaves cross-fitted values in `features.encoded`, so
    that no training row is described by its own target.
    """

    features: Features
    y: Matrix
    weight: Array  # averages 1
    link: str
    splitter: Splitter
    seed: int
    _fitted: dict[object, Any] = field(default_factory=dict, init=False)
    # Shared by the methods that are using one, and freed with the last of them.
    _matrices: MutableMapping[object, Matrix] = field(
        default_factory=WeakValueDictionary, init=False
    )

    def __len__(self) -> int:
        return len(self.y)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process fits its own encoders."""
        rest = self.y, self.weight, self.link, self.splitter, self.seed
        return Sample, (replace(self.features, encoded={}), *rest)

    def fitted(self, fit: Callable[["Sample"], T]) -> T:
        """What `fit` makes of this sample, made only once."""
        if fit not in self._fitted:
            self._fitted[fit] = fit(self)
        return self._fitted[fit]  # type: ignore[no-any-return]

    def borrow(self, other: "Sample", fits: Iterable[Callable[["Sample"], Any]]) -> None:
        """Use the other's encoders of those kinds, which must not depend on the target."""
        self._fitted.update({fit: other.fitted(fit) for fit in fits})

    def matrix(self, encoders: tuple[Encoder, ...]) -> Matrix:
        if (x := self._matrices.get(encoders)) is None:
            # On a copy of the memo, or each encoder's output would be held a second time.
            features = replace(self.features, encoded=dict(self.features.encoded))
            self._matrices[encoders] = x = encode_all(encoders, features)
        return x

    @cached_property
    def sorted_numbers(self) -> tuple[Matrix, Array]:
        """Each column's finite values in order, followed by NaN; and how many are finite."""
        numbers = self.features.numbers
        if len(numbers) > ROWS_SORTED:
            numbers = numbers[
                np.random.default_rng(self.seed).choice(len(numbers), ROWS_SORTED, False)
            ]
        finite = np.isfinite(numbers)
        return np.sort(np.where(finite, numbers, np.nan).T, axis=1).T, finite.sum(axis=0)

    def quantiles(self, shares: Array | list[float]) -> Matrix:
        ordered, counts = self.sorted_numbers
        places = np.rint(np.outer(shares, np.maximum(counts - 1, 0))).astype(int)
        return np.asarray(np.nan_to_num(np.take_along_axis(ordered, places, axis=0)))
