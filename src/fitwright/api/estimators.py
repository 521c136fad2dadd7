"""Fitwright as a scikit-learn classifier and regressor."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fitwright.api import fitting
from fitwright.api.arguments import MetricLike
from fitwright.core.arrays import Array, Matrix
from fitwright.core.progress import quiet
from fitwright.data.limits import FEWEST_ROWS
from fitwright.model.model import Model


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """The arguments are those of `fitwright.fit`. After fitting, `model_` is the model."""

    def __init__(
        self,
        time: float = 60,
        method: Any = None,
        metric: MetricLike | None = None,
        group: str | None = None,
        order: str | None = None,
        weight: str | None = None,
        random_state: int | None = 0,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.time = time
        self.method = method
        self.metric = metric
        self.group = group
        self.order = order
        self.weight = weight
        self.random_state = random_state
        self.options = options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _rows(self, X: Any, y: Any = "no_validation", reset: bool = False) -> Any:
        """Frames go through as they are, since their column types carry meaning."""
        if not hasattr(X, "columns"):
            fewest = FEWEST_ROWS if reset else 1
            X = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=fewest)
        validate_data(self, X, y, reset=reset, skip_check_array=True)
        return X

    def _fit(self, X: Any, y: Array, task: str) -> None:
        check_consistent_length(X, y)
        with quiet():
            self.model_: Model = fitting.fit(
                (X, y),
                "(target)",
                task=task,
                method=self.method,
                time=self.time,
                metric=self.metric,
                group=self.group,
                order=self.order,
                weight=self.weight,
                seed=self.random_state or 0,
                options={"diagnose": False, **(self.options or {})},
            )
        if found := self.model_.record.conclusion:  # nobody reads a summary here
            for fault in (finding for finding in found.findings if finding.is_fault):
                warnings.warn(fault.sentence, stacklevel=3)

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.predict(self._rows(X))


class FitwrightClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """`fitwright.fit` for classes, behind scikit-learn's interface."""

    def fit(self, X: Any, y: Any) -> Self:
        X = self._rows(X, y, reset=True)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        self._fit(X, y, "classify")
        if len(self.classes_) != len(self.model_.classes):  # such as "Yes" beside "yes"
            self.classes_ = np.array(self.model_.classes, y.dtype)
        return self

    def predict(self, X: Any) -> Array:
        return np.asarray(_Estimator.predict(self, X).astype(self.classes_.dtype))

    def predict_proba(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return self.model_.predict_proba(self._rows(X))


class FitwrightRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """`fitwright.fit` for amounts, behind scikit-learn's interface."""

    def fit(self, X: Any, y: Any) -> Self:
        X = self._rows(X, y, reset=True)
        self._fit(
            X, column_or_1d(check_array(y, ensure_2d=False, input_name="y"), warn=True), "regress"
        )
        return self
