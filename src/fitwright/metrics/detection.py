"""Average precision of boxes, as Pascal VOC has computed it since 2010."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fitwright.core.arrays import Array, Matrix


@dataclass(frozen=True)
class Found:
    """What was found in one image, the surest first."""

    corners: Matrix  # left, top, right and bottom
    labels: Array
    scores: Array

    def above(self, threshold: float) -> "Found":
        sure = self.scores >= threshold
        return Found(self.corners[sure], self.labels[sure], self.scores[sure])


class Truth(Protocol):
    @property
    def corners(self) -> Matrix: ...
    @property
    def labels(self) -> Array: ...
    @property
    def is_ignored(self) -> Array: ...


@dataclass(frozen=True)
class Matches:
    """Every box that was found, by falling score, and how many there were to find."""

    images: Array
    labels: Array
    scores: Array
    is_hit: Array
    wanted: Matrix  # by image and class

    @staticmethod
    def of(
        found: Sequence[Found], truths: Sequence[Truth], classes: int, least: float
    ) -> "Matches":
        """`least` is the overlap that makes a hit. A box on an ignored object is dropped."""
        outcomes = np.concatenate(
            [_outcomes(*pair, least) for pair in zip(found, truths, strict=True)]
        )
        images = np.repeat(np.arange(len(found)), [len(each.scores) for each in found])
        labels, scores = (
            np.concatenate([getattr(f, name) for f in found]) for name in ("labels", "scores")
        )
        order = np.argsort(-scores, kind="stable")
        order = order[outcomes[order] >= 0]
        wanted = np.array([np.bincount(t.labels[~t.is_ignored], minlength=classes) for t in truths])
        return Matches(images[order], labels[order], scores[order], outcomes[order] > 0, wanted)

    def precisions(self, weight: Array | None = None) -> Array:
        """Each class's average precision, or NaN if it is absent. Images may be weighted."""
        weight = np.ones(len(self.wanted)) if weight is None else weight
        areas = np.full(self.wanted.shape[1], np.nan)
        for label in np.flatnonzero(totals := weight @ self.wanted):
            counted = weight[self.images[self.labels == label]]
            hits = counted * self.is_hit[self.labels == label]
            envelope = np.maximum.accumulate((hits.cumsum() / counted.cumsum())[::-1])[::-1]
            areas[label] = hits @ envelope / totals[label]
        return areas

    def mean(self, weight: Array | None = None) -> float:
        return float(np.nanmean(self.precisions(weight))) if self.wanted.any() else 0.0

    def error(self) -> float:
        draws = np.random.default_rng(0).standard_exponential((32, len(self.wanted)))
        return float(np.std([self.mean(weight) for weight in draws], ddof=1))

    def best_threshold(self) -> float:
        """The score from which F1 is highest."""
        f1 = self.is_hit.cumsum() / (1 + np.arange(len(self.scores)) + self.wanted.sum())
        return float(self.scores[f1.argmax()]) if self.is_hit.any() else 0.5

    def counts(self, threshold: float) -> tuple[Array, Array]:
        """For each image, its hits and its false alarms."""
        sure, size = self.scores >= threshold, len(self.wanted)
        hits, alarms = (
            np.bincount(self.images[sure & s], minlength=size) for s in (self.is_hit, ~self.is_hit)
        )
        return hits, alarms


def overlaps(one: Matrix, other: Matrix) -> Matrix:
    """Intersection over union, of every pair."""
    shared = _shared(one, other)
    return np.asarray(shared / (_areas(one)[:, None] + _areas(other) - shared + 1e-12))


def _areas(boxes: Matrix) -> Array:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))


def _shared(one: Matrix, other: Matrix) -> Matrix:
    lows = np.maximum(one[:, None, :2], other[:, :2])
    highs = np.minimum(one[:, None, 2:], other[:, 2:])
    return np.asarray(np.clip(highs - lows, 0, None).prod(axis=2))


def _outcomes(found: Found, truth: Truth, least: float) -> Array:
    """1 for a hit, 0 for a false alarm or a second box on one object, and -1 for neither."""
    outcomes = np.zeros(len(found.scores), int)
    if len(truth.labels) and len(outcomes):
        is_alike = found.labels[:, None] == truth.labels
        inside = _shared(found.corners, truth.corners) >= least * _areas(found.corners)[:, None]
        outcomes[(inside & is_alike & truth.is_ignored).any(axis=1)] = -1  # such as one of a crowd
        fits = overlaps(found.corners, truth.corners) * (is_alike & ~truth.is_ignored)
        near = np.flatnonzero(fits.max(axis=1) >= least)
        outcomes[near[np.unique(fits[near].argmax(axis=1), return_index=True)[1]]] = 1
    return outcomes
