"""Differences between losses, with intervals, and when one is large enough to matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.model.diagnosis import Experiment, Finding, Picture, Remedy
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.subject import Subject

MATERIAL = 0.10  # the share of the loss that a fault must cost
RESAMPLES, MOST_BLOCKS = 1000, 1000


Repair: TypeAlias = tuple[Subject, Remedy]


@dataclass(frozen=True)
class Answer:
    finding: Finding
    cost: float = 0.0  # of a fault, in the loss's own unit
    repair: Repair | None = None


@lru_cache(maxsize=2)
def _draws(seed: int) -> Matrix:
    """Poisson counts leave a block out now and then, so that one wild row proves nothing."""
    return np.random.default_rng(seed).poisson(size=(RESAMPLES, MOST_BLOCKS)).astype(float)


def resampled_means(case: Case, rows: Rows, values: Array, seed: int = 0) -> Array:
    """Whole units are resampled. The same rows and seed give the same resamples."""
    blocks = np.unique(case.splitter.units[rows], return_inverse=True)[1] % MOST_BLOCKS
    weight = case.weight[rows]
    totals, sizes = (
        _draws(seed) @ np.bincount(blocks, w, MOST_BLOCKS) for w in (weight * values, weight)
    )
    return np.asarray(np.where(sizes > 0, totals / (sizes + 1e-300), case.mean(rows, values)))


def gain(before: Array | float, after: Array | float) -> Array:
    return np.asarray(1 - (after + 1e-300) / (before + 1e-300)).clip(-1e6)


def paired(case: Case, description: str, rows: Rows, before: Array, after: Array) -> Experiment:
    """Of two losses for each of the same rows."""
    return _compared(case, description, (rows, before), (rows, after), 0)


def unpaired(
    case: Case, description: str, before: tuple[Rows, Array], after: tuple[Rows, Array]
) -> Experiment:
    return _compared(case, description, before, after, 1)


def _compared(
    case: Case, description: str, before: tuple[Rows, Array], after: tuple[Rows, Array], seed: int
) -> Experiment:
    gains = gain(resampled_means(case, *before), resampled_means(case, *after, seed))
    low, high = np.quantile(gains, [0.025, 0.975]).tolist()
    first, second = case.mean(*before), case.mean(*after)
    change = float(gain(first, second))
    return Experiment(description, case.measure, first, second, change, low, high, len(before[0]))


def is_proven(experiment: Experiment, least: float = MATERIAL) -> bool:
    return experiment.gain >= least and experiment.low > 0


def is_beyond_doubt(experiment: Experiment, errors: float = 3) -> bool:
    """Proven by so many standard errors: for a question that is asked without a prior suspicion."""
    return is_proven(experiment) and experiment.gain > errors / 2 * (
        experiment.gain - experiment.low
    )


def bars(title: str, labels: Sequence[str], **series: Sequence[float] | Array) -> Picture:
    named = {name.replace("_", " "): tuple(map(float, values)) for name, values in series.items()}
    return Picture(title, tuple(labels), named)


def before_and_after(experiment: Experiment, before: str, after: str) -> Picture:
    title = experiment.measure.capitalize()
    return bars(title, (before, after), loss=(experiment.before, experiment.after))
