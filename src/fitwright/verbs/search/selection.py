"""Every choice made from held-out predictions, and a score that those choices cannot flatter."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.data.target import Classes
from fitwright.learners.tables.predictors import Blend, blended
from fitwright.metrics.scores import Bootstrap, Outcome
from fitwright.model.assessment import outcome_of
from fitwright.model.calibration import Calibration, fit_calibration, unchanged
from fitwright.model.decision import Decision, fit_decision
from fitwright.model.model import Predictor
from fitwright.store.codec import arrays_of
from fitwright.verbs.search.blending import by_averaging, by_multiplying, simplified, some_of
from fitwright.verbs.search.problem import Problem

# The loss that guides training ranks models just as these metrics do.
ALIGNED = ("log_loss", "rmse", "mse", "mae", "rmsle", "mape", "r2")


class Candidate(Protocol):
    @property
    def predictor(self) -> Predictor: ...

    @property
    def predicted(self) -> Matrix:
        """For the held-out rows."""

    @property
    def unflattered(self) -> Matrix: ...


@dataclass(frozen=True)
class Selection:
    shares: Array
    calibration: Calibration
    decision: Decision | None

    @property
    def link(self) -> str:
        """On which scale the members are blended."""
        return "softmax" if self.calibration.link == "softmax" else "identity"

    def blend(self, members: Sequence[Predictor]) -> Predictor:
        """Of those candidates that have a share."""
        shares = tuple(filter(None, self.shares.tolist()))
        return members[0] if len(members) == 1 else Blend(tuple(members), shares, self.link)

    def predict(self, members: Sequence[Matrix], rows: Rows | slice) -> Matrix:
        used = np.flatnonzero(self.shares).tolist()
        shares = self.shares[used].tolist()
        return self.calibration(blended([members[at][rows] for at in used], shares, self.link))


def _effort(predictor: Predictor) -> int:
    """What predicting costs, without a clock: following an index is slow beside multiplying."""
    return sum(a.nbytes * (10 if a.dtype.kind == "i" else 1) for a in arrays_of(predictor))


class Selector:
    def __init__(self, problem: Problem, runs: Sequence[Candidate]) -> None:
        self.problem, self.validation, request = problem, problem.validation, problem.request
        # The baseline, which comes first, may win only where the user left the choice open.
        self.runs = (runs[1:] if request.method_names else runs) or runs
        self.predicted = [run.predicted for run in self.runs]
        self.costs = np.array([_effort(run.predictor) for run in self.runs])
        self.fixed = None
        if request.recipe and len(runs) == 1 + len(request.recipe.steps):  # else it was interrupted
            self.fixed = np.array([step.share for step in request.recipe.steps])

    def select(self, rows: Rows) -> Selection:
        if self.fixed is not None:
            return self._finished(self.fixed, rows)
        propose = by_multiplying if self.problem.target.link == "softmax" else by_averaging
        proposal = propose(self.predicted, self.validation.loss, self.validation.weight, rows)
        blend = self._finished(simplified(proposal, self.costs), rows)
        if self.problem.metric.name in ALIGNED or len(self.runs) == 1:
            return blend
        return self._challenged(blend, rows)

    def unflattered(self, pool: ThreadPoolExecutor) -> tuple[Matrix, Outcome]:
        """Each part predicted with the rounds, shares, calibration and cutoff of the others."""
        truth, members = self.validation.loss.truth, [run.unflattered for run in self.runs]
        predicted, decided = np.empty((2, *truth.shape))
        parts = [self.validation.parts == part for part in np.unique(self.validation.parts)]
        others = (np.flatnonzero(part if part.all() else ~part) for part in parts)
        for part, selection in zip(parts, pool.map(self.select, others), strict=True):
            predicted[part] = selection.predict(members, part)
            if selection.decision:
                decided[part] = selection.decision(predicted[part])
        target = self.problem.target
        if isinstance(target, Classes):
            return predicted, Outcome(target.link, truth, predicted, decided)
        return predicted, outcome_of(target, truth, predicted, None)

    def _finished(self, shares: Array, rows: Rows) -> Selection:
        problem, link = self.problem, self.problem.target.link
        selection = Selection(shares, unchanged(link), None)
        if not isinstance(problem.target, Classes):
            return selection
        options, truth = problem.request.options, self.validation.loss.truth[rows]
        predicted, weight = selection.predict(self.predicted, rows), problem.plan.weight[rows]
        calibration = selection.calibration
        if options.calibrate:
            calibration = fit_calibration(link, predicted, truth, weight)
        outcome = Outcome(link, truth, calibration(predicted))
        return Selection(
            shares, calibration, fit_decision(problem.metric, options.threshold, outcome, weight)
        )

    def _challenged(self, blend: Selection, every_row: Rows) -> Selection:
        """The blend, unless one model alone is better by the user's metric, beyond noise."""
        rows = some_of(every_row, self.problem.target.outputs)
        problem, truth = self.problem, self.validation.loss.truth[rows]
        metric, weight = problem.metric, problem.plan.weight[rows]
        sign = 1 if metric.higher_is_better else -1
        alone = [
            outcome_of(problem.target, truth, each[rows], blend.decision) for each in self.predicted
        ]
        ours = outcome_of(
            problem.target, truth, blend.predict(self.predicted, rows), blend.decision
        )
        leads = sign * (np.array([metric(each, weight) for each in alone]) - metric(ours, weight))
        best = int(np.nan_to_num(leads).argmax())
        if not leads[best] > 0:
            return blend
        noise = Bootstrap(weight, outputs=truth.shape[1]).error_between(metric, alone[best], ours)
        return (
            self._finished(np.eye(len(alone))[best], every_row)
            if leads[best] > 2 * noise
            else blend
        )
