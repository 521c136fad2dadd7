"""The user's estimator, and what a look at it shows."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitwright.core.arrays import Matrix
from fitwright.verbs.diagnose.subjects import anatomy, frames, wraps
from fitwright.verbs.diagnose.subjects.dials import Family
from fitwright.verbs.diagnose.subjects.families import Scales, family_of
from fitwright.verbs.diagnose.subjects.inputs import Inputs

ROWS_EXAMINED = 500
_DESCENT = re.compile("learning_rate|epochs|^lr$|max_iter|n_iter")
_BLIND_TO_SCALE = re.compile("Tree|Forest|Boost|LGBM|XGB|Dummy|^LinearRegression")
_CLASS_WEIGHTS = re.compile("(auto_)?class_weights?|is_unbalance|scale_pos_weight")


@dataclass(frozen=True)
class Original:
    estimator: Any
    inputs: Inputs
    name: str  # in the user's code
    imports: tuple[str, ...]
    run: Callable[..., Any]  # calls a function within so many seconds

    @cached_property
    def core_path(self) -> str:
        return anatomy.spine(self.estimator)[-1][0]

    @cached_property
    def core(self) -> Any:
        return anatomy.spine(self.estimator)[-1][1]

    @cached_property
    def family(self) -> Family | None:
        return family_of(self.core, anatomy.settings_of(self.core), self.scales)

    @cached_property
    def by_gradient(self) -> bool:
        if self.family:
            return self.family.by_gradient
        return any(map(_DESCENT.search, anatomy.settings_of(self.core)))

    @cached_property
    def can_be_bagged(self) -> bool:
        return self._numbers is not None and hasattr(self.core, "__sklearn_tags__")

    @cached_property
    def tilts_classes(self) -> bool:
        """Whether its probabilities are meant to be off, so that they are judged as scores."""
        settings = anatomy.settings_of(self.core).items()
        return type(self.core).__name__ == "AdaBoostClassifier" or any(
            _CLASS_WEIGHTS.fullmatch(name) and value not in (None, False, 1)
            for name, value in settings
        )

    @cached_property
    def refusal(self) -> str:
        """What its encoders would say to the test rows. Those of a trial let anything pass."""
        inputs, case = self.inputs, self.inputs.case
        if len(case.test) and anatomy.strict_encoders(self.estimator):
            try:
                rows = inputs.take(case.train), inputs.y[case.train], inputs.take(case.test)
                anatomy.core_inputs(self.estimator, *rows)
            except ValueError as error:
                return str(error)
        return ""

    @cached_property
    def scales(self) -> Scales:
        x, spread = self._numbers, self._raw_amounts.std() if len(self._raw_amounts) else 1
        width, variance = (1, 1.0) if x is None else (x.shape[1], float(np.nanvar(x)))
        return Scales(width, variance, float(spread) or 1.0)

    @cached_property
    def scalings(self) -> list[wraps.Wrap]:
        """For inputs or a target far from the scale of 1."""
        x, y, found = self._numbers, self._raw_amounts, []
        if x is None or _BLIND_TO_SCALE.search(type(self.core).__name__):
            return []
        varied = x[:, [len(np.unique(column)) > 2 for column in x.T]]
        spreads, means = np.nanstd(varied, axis=0), np.abs(np.nanmean(varied, axis=0))
        if spreads.size and (max(spreads.max(), means.max()) > 5 or np.median(spreads) < 0.05):
            found.append(wraps.scaled_inputs(frames.library(self._given) == "scipy"))
        if len(y) and not (0.2 < y.std() < 5 and abs(y.mean()) < 5):
            found.append(wraps.SCALED_TARGET)
        return found

    @cached_property
    def _given(self) -> Any:
        """What the final estimator is given for a sample of the rows."""
        rows = self.inputs.case.some(self.inputs.case.train, ROWS_EXAMINED)
        with suppress(Exception):  # a real fit will report it, unless it was only too few rows
            return anatomy.core_inputs(self.estimator, self.inputs.take(rows), self.inputs.y[rows])
        return None

    @cached_property
    def _numbers(self) -> Matrix | None:
        with suppress(TypeError, ValueError):  # it takes text or categories as they are
            return None if self._given is None else anatomy.as_numbers(self._given)
        return None

    @cached_property
    def _raw_amounts(self) -> Matrix:
        """The target, if it is an amount that reaches the final estimator untransformed."""
        is_raw = not (
            self.inputs.is_classifier or anatomy.has(self.estimator, "TransformedTargetRegressor")
        )
        return self.inputs.y[self.inputs.case.train] if is_raw else np.empty(0)
