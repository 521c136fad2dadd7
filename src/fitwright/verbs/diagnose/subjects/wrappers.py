"""Small scikit-learn parts that remedies are made with."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone

from fitwright.core.arrays import Array, Matrix
from fitwright.verbs.diagnose.subjects import frames


class Ignoring(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Hide columns from what follows, by name or by place.

    Each is filled with one of its values instead of being removed, so later steps that name it or
    count on its place still work. New data frames need not have it.
    """

    def __init__(self, columns: Sequence[Any] = ()) -> None:
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fillers_ = {key: frames.commonest(frames.column(X, key)) for key in self.columns}
        self.keys_ = frames.keys(X)
        return self

    def transform(self, X: Any) -> Any:
        first = np.zeros(X.shape[0], int)
        filled = {key: frames.take(filler, first) for key, filler in self.fillers_.items()}
        return frames.select(frames.with_columns(X, filled), self.keys_)


class NewUnits(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Convert columns of new rows by `value * factor + term`. Training rows stay as they are."""

    def __init__(self, lines: Mapping[Any, tuple[float, float]]) -> None:
        self.lines = lines

    def fit(self, X: Any, y: Any = None) -> Self:
        self.n_features_in_ = X.shape[1]
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        self.fit(X)
        return X

    def transform(self, X: Any) -> Any:
        pairs = self.lines.items()
        return frames.with_columns(X, {key: frames.column(X, key) * a + b for key, (a, b) in pairs})


class NewShares(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier for rows in which each class is `factors[class]` times as common as it was."""

    def __init__(self, estimator: Any, factors: Mapping[Any, float]) -> None:
        self.estimator = estimator
        self.factors = factors

    def fit(self, X: Any, y: Any, **settings: Any) -> Self:
        self.estimator_ = clone(self.estimator).fit(X, y, **settings)
        self.classes_ = self.estimator_.classes_
        return self

    def predict_proba(self, X: Any) -> Matrix:
        odds = self.estimator_.predict_proba(X) * [self.factors[label] for label in self.classes_]
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])
