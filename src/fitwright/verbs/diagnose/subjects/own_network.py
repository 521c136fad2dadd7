"""Fitwright's own networks as a subject."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitwright.core.arrays import Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.data.splits import Fold
from fitwright.learners.catalogue import find
from fitwright.learners.course import Taught
from fitwright.learners.media import scratch
from fitwright.learners.teaching import ROWS_SCORED
from fitwright.learners.text import classifying
from fitwright.model.calibration import fit_calibration
from fitwright.verbs.diagnose.networks.drift import TONE
from fitwright.verbs.diagnose.networks.specimen import Specimen
from fitwright.verbs.diagnose.subject import Fit, Swaps
from fitwright.verbs.diagnose.subjects.configured import Configured


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnNetwork(Configured):
    course: Any  # a `Course`, on all of the case's rows

    def specimen(self, fit: Fit) -> Specimen | None:
        """A pretrained network is known to start well."""
        if hasattr(self.options, "backbone"):
            return None
        course: Any = replace(self.course, folds=[fit.fold])
        maker: Any = classifying if self.kind == "text" else scratch
        regimen, start = (
            make(self.name, self.options, course) for make in (maker.regimen_of, maker.untrained)
        )
        return Specimen(
            start, fit.model, regimen.phase, regimen.batches(start), course.hardware, rows=64
        )

    def train(self, fold: Fold, budget: Budget) -> Fit:
        turn = budget.within(self.seconds)
        course = replace(self.course, folds=[fold], train=fold.train)
        taught = find(self.name).function(self.options, course, turn)
        if taught.is_interrupted:
            raise KeyboardInterrupt
        fit = self.fit_of(replace(taught, seconds=turn.spent))[0]
        if len(fit.fold.valid) == len(fold.valid):
            return fit
        if taught.seconds_for_a_row * len(fold.valid) > budget.left:
            raise TimeoutError
        assert fit.predict
        return replace(
            fit, fold=replace(fit.fold, valid=fold.valid), held_out=fit.predict(fold.valid, {})
        )

    def fit_of(self, taught: Taught) -> tuple[Fit, ...]:
        """Calibrated as a finished model is. Its training rows get a calibration of their own."""
        case, folds, calibrated = self.case, taught.course.folds, taught.calibrated
        scored = case.some(folds[0].train, min(ROWS_SCORED, len(taught.predicted)))

        def on_training_rows() -> Matrix:
            predicted = taught.predict(scored)
            own = fit_calibration(case.target.link, predicted, case.y[scored], case.weight[scored])
            return own(predicted)

        def predict(rows: Rows, swaps: Swaps) -> Matrix:
            if not swaps and np.isin(rows, taught.course.order).all():
                return calibrated(taught.predict(rows))
            line = swaps.get(TONE)
            course = self.course.toned(rows, *line) if isinstance(line, tuple) else self.course
            return calibrated(course.predict(taught.net, rows))

        ends, seconds = (
            np.cumsum([len(f.valid) for f in folds]),
            taught.seconds_again or taught.seconds,
        )
        first, *others = np.split(calibrated(taught.unflattered), ends[:-1])
        net = None if taught.ending == "diverged" else taught.net
        return (
            Fit(folds[0], first, seconds, on_training_rows, predict, scored, net),
            *(Fit(*pair, seconds, None, None) for pair in zip(folds[1:], others, strict=True)),
        )
