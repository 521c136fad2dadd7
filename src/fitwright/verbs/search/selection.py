"""Every choice made from held-out predictions, and a score that those choices cannot flatter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.data.target import Classes
from fitwright.learners.tables.run import Run
from fitwright.metrics.scores import Bootstrap, Outcome
from fitwright.model.assessment import outcome_of
from fitwright.model.calibration import Calibration, fit_calibration, unchanged
from fitwright.model.decision import Decision, fit_decision
from fitwright.verbs.search.blending import greedy_shares, simplified
from fitwright.verbs.search.problem import Problem

# The loss that guides training ranks models just as these metrics do.
ALIGNED = ("log_loss", "rmse", "mse", "mae", "rmsle", "mape", "r2")


@dataclass(frozen=True)
class Selection:
    shares: Array
    calibration: Calibration
    decision: Decision | None

    def predict(self, members: Sequence[Matrix], rows: Rows | slice) -> Matrix:
        return self.calibration(_blended(self.shares, members, rows))


def _blended(shares: Array, members: Sequence[Matrix], rows: Rows | slice) -> Matrix:
    pairs = zip(shares.tolist(), members, strict=True)
    return np.asarray(sum(share * predicted[rows] for share, predicted in pairs if share))


class Selector:
    def __init__(
        self, problem: Problem, runs: Sequence[Run], sizes: Array, fixed: Array | None
    ) -> None:
        """`fixed` are shares that a recipe has already chosen."""
        self.problem, self.runs, self.sizes, self.fixed = problem, runs, sizes, fixed
        self.validation = problem.validation
        self.predicted = [run.best.predicted for run in runs]
        self.digests = np.stack([self.validation.loss.digest(each) for each in self.predicted])

    def select(self, rows: Rows) -> Selection:
        if self.fixed is not None:
            return self._finished(self.fixed, rows)
        loss, weight, digests = (
            self.validation.loss,
            self.validation.weight[rows],
            self.digests[:, rows],
        )
        shares = simplified(greedy_shares(digests, loss, weight), self.sizes, digests, loss, weight)
        blend = self._finished(shares, rows)
        if self.problem.metric.name in ALIGNED or len(self.runs) == 1:
            return blend
        return self._challenged(blend, rows)

    def without_part(self, part: int) -> Selection:
        rows = np.flatnonzero(self.validation.parts != part)
        return self.select(rows if len(rows) else np.arange(len(self.validation.parts)))

    def unflattered(self, selections: dict[int, Selection]) -> tuple[Matrix, Outcome]:
        """Each part predicted with the rounds, shares, calibration and cutoff of the others."""
        truth, members = self.validation.loss.truth, [run.unflattered for run in self.runs]
        predicted, decided = np.empty((2, *truth.shape))
        for part, selection in selections.items():
            rows = np.flatnonzero(self.validation.parts == part)
            predicted[rows] = selection.predict(members, rows)
            if selection.decision:
                decided[rows] = selection.decision(predicted[rows])
        target = self.problem.target
        if isinstance(target, Classes):
            return predicted, Outcome(target.link, truth, predicted, decided)
        return predicted, outcome_of(target, truth, predicted, None)

    def _finished(self, shares: Array, rows: Rows) -> Selection:
        problem, link = self.problem, self.problem.target.link
        options, truth = problem.request.options, self.validation.loss.truth[rows]
        if not isinstance(problem.target, Classes):
            return Selection(shares, unchanged(link), None)
        blended, weight = _blended(shares, self.predicted, rows), problem.held_out_weight[rows]
        calibration = (
            fit_calibration(link, blended, truth, weight) if options.calibrate else unchanged(link)
        )
        outcome = Outcome(link, truth, calibration(blended))
        return Selection(
            shares,
            calibration,
            fit_decision(problem.metric, dict(options.costs.items()), outcome, weight),
        )

    def _challenged(self, blend: Selection, rows: Rows) -> Selection:
        """The blend, unless one model alone is better by the user's metric, beyond noise."""
        problem, truth = self.problem, self.validation.loss.truth[rows]
        metric, weight = problem.metric, problem.held_out_weight[rows]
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
        noise = Bootstrap(weight, repeats=16).error_between(metric, alone[best], ours)
        return self._finished(np.eye(len(alone))[best], rows) if leads[best] > 2 * noise else blend
