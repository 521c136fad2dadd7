"""Stored predictors: from features to amounts or probabilities."""

from collections.abc import Sequence

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored
from fitwright.data.schema import Features
from fitwright.learners.tables.encoders.base import Encoder, encode_all
from fitwright.learners.tables.forms import Form
from fitwright.metrics.links import activate, scores_of
from fitwright.model.model import Predictor


@stored("pipeline")
class Pipeline:
    encoders: tuple[Encoder, ...]
    form: Form
    link: str

    def __call__(self, rows: Features) -> Matrix:
        return activate(self.link, self.form(encode_all(self.encoders, rows)))


@stored("constant")
class Constant:
    values: Array

    def __call__(self, rows: Features) -> Matrix:
        return np.tile(self.values, (len(rows), 1))


@stored("blend")
class Blend:
    members: tuple[Predictor, ...]
    shares: tuple[float, ...]
    link: str = "identity"

    def __call__(self, rows: Features) -> Matrix:
        return blended([member(rows) for member in self.members], self.shares, self.link)


def blended(predictions: Sequence[Matrix], shares: Sequence[float], link: str) -> Matrix:
    """The weighted mean, taken on the scale of the link's scores."""
    if len(predictions) == 1:
        return predictions[0]
    pairs = zip(predictions, shares, strict=True)
    return activate(link, np.asarray(sum(share * scores_of(link, each) for each, share in pairs)))


def average(members: list[Predictor]) -> Predictor:
    if len(members) == 1:
        return members[0]
    return Blend(tuple(members), (1 / len(members),) * len(members))


@stored("arranged")
class Arranged:
    """Members that each predict some of the outputs. An output that none predicts is 0."""

    members: tuple[Predictor, ...]
    places: Array
    outputs: int

    def __call__(self, rows: Features) -> Matrix:
        predicted = np.zeros((len(rows), self.outputs))
        predicted[:, self.places] = np.hstack([member(rows) for member in self.members])
        return predicted


@stored("stack")
class Stack:
    """A model of what the members predict."""

    members: tuple[Predictor, ...]
    head: Form
    link: str

    def __call__(self, rows: Features) -> Matrix:
        scores = np.hstack([scores_of(self.link, member(rows)) for member in self.members])
        return activate(self.link, self.head(scores))
