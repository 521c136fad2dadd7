"""What the test rows' shift does to the model, measured by moving held-out rows the same way."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.model.diagnosis import Experiment
from fitwright.verbs.diagnose.case import Case, by_class
from fitwright.verbs.diagnose.evidence import paired
from fitwright.verbs.diagnose.lab import Lab, Trial
from fitwright.verbs.diagnose.shift import Shift, class_factors, moved_share
from fitwright.verbs.diagnose.subject import Predict, Swaps
from fitwright.verbs.diagnose.table import Bins

MOST_PROBED, ROWS_PROBED = 24, 800  # columns, and rows for each
FEWEST_ROWS, ROWS_TIMED = 300, 400
UNFAMILIAR = 0.1  # beyond this share of new values, no weighting of old rows can stand for them
MATTERS = 0.03  # the rise in loss when one column alone is moved


@dataclass(frozen=True)
class Exposure:
    """`models` predict the test rows. The first fold's model is the one that is probed."""

    lab: Lab
    base: Trial
    models: Sequence[Predict]
    rows: Rows  # held out, to probe with

    @staticmethod
    def of(lab: Lab, base: Trial, models: Sequence[Predict]) -> "Exposure":
        """With as many models and rows as there is time to predict."""
        case, held = base.case, base.fits[0].fold.valid
        started = time.monotonic()
        models[0](some := (case.test if case.table.traits else held)[:ROWS_TIMED], {})
        affordable = int(lab.budget.left / 6 * len(some) / (time.monotonic() - started + 1e-6))
        test = case.some(case.test, max(affordable, FEWEST_ROWS))
        # Weights on one side alone would make the two sides differ.
        weight = case.weight if case.is_test_weighted else np.ones(len(case.weight))
        base = replace(base, case=replace(case, test=test, weight=weight))
        rows = case.some(held, int(np.clip(affordable / 4, FEWEST_ROWS, ROWS_PROBED)))
        return Exposure(lab, base, models[: max(1, affordable // max(len(test), 1))], rows)

    @property
    def case(self) -> Case:
        return self.base.case

    @cached_property
    def shift(self) -> Shift:
        return Shift(self.case)

    @cached_property
    def moved(self) -> dict[str, float]:
        shift = self.shift
        others = (name for name in (*shift.wild, *shift.detached) if name not in shift.moved)
        return shift.moved | dict.fromkeys(others, 0.0)

    @cached_property
    def on_test(self) -> list[Matrix]:
        return [predict(self.case.test, {}) for predict in self.models]

    @cached_property
    def test_losses(self) -> Array:
        return self.losses_on_test(self.on_test)

    def losses_on_test(self, predictions: Sequence[Matrix]) -> Array:
        return np.asarray(np.mean([self.case.losses(self.case.test, p) for p in predictions], 0))

    def probe(self, rows: Rows, swaps: Swaps) -> Array:
        predict = self.base.fits[0].predict
        assert predict
        return self.case.losses(rows, predict(rows, swaps))

    @cached_property
    def usual(self) -> Array:
        """The losses of `rows` as they are."""
        return self.probe(self.rows, {})

    def transplanted(self, names: Sequence[str]) -> Array:
        """The losses of `rows`, with these columns carried, rank for rank, to test values."""
        donors = {name: self.shift.donors(name, self.rows, self.case.test) for name in names}
        return self.probe(self.rows, donors)

    @cached_property
    def mattering(self) -> list[str]:
        """The moved columns whose move raises the loss, the costliest first."""
        rises: dict[str, float] = {}
        usual = self.case.mean(self.rows, self.usual) if self.moved else 0
        for name in list(self.moved)[:MOST_PROBED]:
            if not rises or self.lab.budget.left > 0:
                rises[name] = self.case.mean(self.rows, self.transplanted([name])) - usual
        least = max(MATTERS * usual, 0.05 * max(rises.values(), default=0))
        return [name for name in sorted(rises, key=lambda n: -rises[n]) if rises[name] > least]

    @cached_property
    def is_recoded(self) -> bool | None:
        """None where the inputs cannot tell."""
        return bool(self.mattering) and self.shift.is_recoded(self.mattering[0])

    def class_shares(self, rows: Rows) -> Array:
        return np.asarray(np.average(by_class(self.case.y[rows]), 0, self.case.weight[rows]))

    @cached_property
    def class_factors(self) -> Array | None:
        """Estimated from the inputs, if new class shares account for the columns that moved."""
        case, base = self.case, self.base
        if not case.has_one_label or set(self.mattering) & {*self.shift.detached, *self.shift.wild}:
            return None
        factors = seen = class_factors(case, base.rows, base.predicted, np.mean(self.on_test, 0))
        if case.is_test_labelled:
            if not moved_share(case, Bins(case.classes, str, len(factors))):
                return None
            seen = self.class_shares(case.test) / np.maximum(self.class_shares(case.train), 1e-9)
        elif not self.moved:
            return None
        still = self.shift.moved_despite(seen[case.classes[case.train]])
        is_left = any(still.get(name, 0) > self.moved[name] / 2 for name in self.mattering)
        return None if is_left else factors

    def likely_excess(self) -> Experiment | None:
        """Without labels: held-out rows are made to look like the test rows."""
        case, base, names = self.case, self.base, self.mattering
        if self.class_factors is not None:
            factors, how = (
                self.class_factors[case.classes[base.rows]],
                "the test's likely class shares",
            )
        elif not names:
            return None
        elif self.is_recoded or self.shift.unfamiliar(names[0]) > UNFAMILIAR:
            description = (
                "From held-out rows given the test's values, to the same rows as they are."
            )
            return paired(case, description, self.rows, self.transplanted(names), self.usual)
        else:
            factors, how = self.shift.likeness(names, base.rows), "resemble the test rows"
        description = f"From held-out rows weighted to {how}, to the same rows as they are."
        weighted = base.losses * factors / case.mean(base.rows, factors)
        return paired(case, description, base.rows, weighted, base.losses)

    def reliance(self) -> dict[str, tuple[float, float]]:
        """The rise in loss when a column is shuffled: on held-out rows, and on test rows."""
        case, budget, rises = self.case, self.lab.budget, {}
        sides = self.rows, case.some(case.test, len(self.rows))
        usual = self.usual, self.probe(sides[1], {})
        for name in list(case.table.values)[: 4 * MOST_PROBED]:
            if budget.left > 0.15 * budget.seconds:
                old, new = (
                    case.mean(
                        rows,
                        self.probe(rows, {name: np.random.default_rng(0).permutation(rows)})
                        - losses,
                    )
                    for rows, losses in zip(sides, usual, strict=True)
                )
                if old > MATTERS * case.mean(self.rows, usual[0]):
                    rises[name] = old, max(new, 0)
        return rises
