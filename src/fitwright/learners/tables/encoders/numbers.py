"""Encoders of number columns."""

from dataclasses import replace

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored
from fitwright.data.schema import Features
from fitwright.learners.tables.encoders.base import Encoder, Sample, encode

MOST_RAMPS, MOST_RAMP_CELLS = 400, 20_000_000


@stored("scaled-numbers")
class Scaled:
    """(x - center) / scale, as float32. An infinity stands for the most extreme value seen."""

    fill: Array  # for a gap; NaN keeps it a gap
    low: Array
    high: Array
    center: Array
    scale: Array
    bound: float
    soft: bool = False  # approach the bound smoothly instead of stopping at it

    def __call__(self, rows: Features) -> Matrix:
        x = rows.numbers
        if not np.isfinite(x).all():
            x = np.where(np.isinf(x), np.clip(x, self.low, self.high), x)
            x = np.where(np.isnan(x), self.fill, x)
        limit = 1e15 if self.soft else self.bound
        with np.errstate(over="ignore"):
            z = np.minimum(np.maximum((x - self.center) / self.scale, -limit), limit)
        z = z.astype(np.float32, order="C")
        return np.asarray(z / np.sqrt(1 + np.square(z / self.bound)) if self.soft else z)


def has_tails(sample: Sample) -> Array:
    """Which columns spread both between and beyond their quartiles, as a flag does not."""
    low, lower, upper, high = sample.quantiles([0, 0.25, 0.75, 1])
    return np.asarray((upper > lower) & ((low < lower) | (upper < high)))


def robust(sample: Sample) -> Scaled | None:
    """Centred on the median and scaled by the quartiles, with outliers squashed."""
    if not sample.features.numbers.shape[1]:
        return None
    low, lower, median, upper, high = sample.quantiles([0, 0.25, 0.5, 0.75, 1])
    scale = np.where(has_tails(sample), upper / 1.35 - lower / 1.35, high / 2 - low / 2)
    return Scaled(median, low, high, median, np.where(scale > 0, scale, 1), 4.0, soft=True)


def for_trees(sample: Sample) -> Scaled | None:
    """Keeps gaps, and moves numbers only as far as float32 needs to tell them apart."""
    if (base := robust(sample)) is None:
        return None
    has_gaps = np.isnan(sample.features.numbers).any(axis=0)
    far_from_zero = np.abs(base.center) / 100 > base.scale
    return replace(
        base,
        fill=np.where(has_gaps, np.nan, base.fill),
        center=np.where(far_from_zero, base.center, 0),
        scale=2 ** np.floor(np.log2(base.scale)),
        bound=1e30,
        soft=False,
    )


def standard(sample: Sample) -> Scaled | None:
    """Zero mean and unit variance, with the median for gaps."""
    if (base := robust(sample)) is None:
        return None
    unit = np.maximum(np.maximum(np.abs(base.low), np.abs(base.high)), 1e-300)
    x = np.nan_to_num(sample.features.numbers, nan=np.nan, posinf=np.nan, neginf=np.nan)
    x = np.clip(np.where(np.isnan(x), base.fill, x) / unit, -1e100, 1e100)
    spread = x.std(axis=0) * unit
    scale = np.where(spread > 1e-14 * unit, spread, np.maximum(unit, 1))
    return replace(base, center=x.mean(axis=0) * unit, scale=scale, bound=1e4, soft=False)


def standard_with_gaps(sample: Sample) -> Scaled | None:
    base = standard(sample)
    return base and replace(base, fill=np.full_like(base.fill, np.nan))


@stored("gap-flags")
class GapFlags:
    columns: Array

    def __call__(self, rows: Features) -> Matrix:
        return np.isnan(rows.numbers[:, self.columns]).astype(np.float32)


def gap_flags(sample: Sample) -> GapFlags | None:
    columns = np.flatnonzero(np.isnan(sample.features.numbers).any(axis=0))
    return GapFlags(columns) if len(columns) else None


@stored("ramps")
class Ramps:
    """A linear spline: each ramp climbs from -1/4 to 1/4 between two quantiles of one column."""

    source: Encoder
    columns: Array
    middles: Array
    slopes: Array

    def __call__(self, rows: Features) -> Matrix:
        ramps = encode(self.source, rows).take(self.columns, axis=1)
        ramps -= self.middles
        ramps *= self.slopes
        return np.asarray(np.clip(ramps, -0.25, 0.25, out=ramps))


def ramps(sample: Sample) -> Ramps | None:
    if (source := sample.fitted(robust)) is None:
        return None
    width = sample.features.numbers.shape[1]
    most = min(MOST_RAMPS, MOST_RAMP_CELLS // len(sample))
    count = min(int(np.clip(len(sample) ** (1 / 3), 3, 24)), most // width)
    if count < 2:
        return None
    quantiles = sample.quantiles(np.linspace(0, 1, count + 1))
    knots = source(replace(sample.features.take(slice(0)), numbers=quantiles)).T
    rising = np.diff(knots) > 1e-6
    rising &= rising.sum(axis=1, keepdims=True) > 1  # one ramp would only repeat the column
    if not rising.any():
        return None
    starts, ends = knots[:, :-1][rising], knots[:, 1:][rising]
    return Ramps(source, np.nonzero(rising)[0], (starts + ends) / 2, 0.5 / (ends - starts))
