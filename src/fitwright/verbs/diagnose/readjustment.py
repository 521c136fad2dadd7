"""Remedies for a mismatch. Test labels score them, but never shape a repaired model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fitwright.core.arrays import Array, Rows
from fitwright.core.errors import listing
from fitwright.data.splits import Fold
from fitwright.model.diagnosis import Remedy
from fitwright.verbs.diagnose.case import tilted
from fitwright.verbs.diagnose.evidence import paired
from fitwright.verbs.diagnose.exposure import Exposure
from fitwright.verbs.diagnose.subject import Line, Subject

STAND_IN_ROWS = 10_000
Tried: TypeAlias = tuple[Subject | None, Remedy]  # with the model that applies it, if there is one


@dataclass(frozen=True)
class Readjustment:
    """`stand_in` is trained where a remedy needs a new fit."""

    exposure: Exposure
    stand_in: Subject

    def to_class_shares(self, factors: Array) -> Tried:
        exposure, case, base = self.exposure, self.exposure.case, self.exposure.base
        if case.is_test_labelled:
            after = exposure.losses_on_test([tilted(each, factors) for each in exposure.on_test])
            experiment = paired(case, "The test rows.", case.test, exposure.test_losses, after)
        else:
            weight = factors[case.classes[base.rows]]
            after = weight * case.losses(base.rows, tilted(base.predicted, factors))
            description = "Held-out rows, weighted to the test's likely class shares."
            experiment = paired(case, description, base.rows, weight * base.losses, after)
        subject = base.subject.reweighted(factors)
        description = (
            "Adjust the probabilities to the new shares, as estimated from the test inputs."
        )
        return subject, Remedy(description, subject.code if subject else "", experiment)

    def to_recoded(self, names: Sequence[str]) -> Tried | None:
        """Undo a change of unit where that is what it is, and else do without the columns."""
        lines = {name: line for name in names if (line := self.exposure.shift.conversion(name))}
        return self._converting(lines) if len(lines) == len(names) else self._dropping(names)

    def to_refusal(self, names: Sequence[str]) -> Tried | None:
        """There is nothing to compare with on the test rows, so this measures what it costs."""
        case, base = self.exposure.case, self.exposure.base
        subject, first = base.subject.without(names), base.fits[0]
        (fit,) = self.exposure.lab.train([(subject, first.fold)])
        if not fit:
            return None
        losses = (case.losses(first.fold.valid, each.held_out) for each in (first, fit))
        experiment = paired(case, "Held-out training rows.", first.fold.valid, *losses)
        description = f"Fit it without {listing(names)}, or add a step that fills such values."
        return subject, Remedy(description, subject.code, experiment)

    def by_learning(self) -> Tried | None:
        """Half of the test rows join the training rows, and the other half judges that."""
        case, train = self.exposure.case, self._train
        if not case.is_test_labelled:
            return None
        is_added = case.splitter.take(case.test).parts(2, case.seed) == 0
        held, added = case.test[~is_added], case.some(case.test[is_added], len(train))
        mixed = np.concatenate([case.some(train, len(added) // 2), added])
        before, after = self.exposure.lab.train(
            [(self.stand_in, Fold(rows, held)) for rows in (train, mixed)]
        )
        if not (before and after and len(held)):
            return None
        losses = (case.losses(held, fit.held_out) for fit in (before, after))
        experiment = paired(case, "The other test rows.", held, *losses)
        advice = "Train mainly on rows like the test rows."
        if experiment.low <= 0:
            advice = "None was found: training mainly on rows like the test rows did not help."
        description = (
            f"{advice} This was tried with {len(added):,} of them and half as many old rows, and "
            f"scored on the other test rows.{self._caveat}"
        )
        return None, Remedy(description, "", experiment)

    def _converting(self, lines: dict[str, Line]) -> Tried:
        exposure, case = self.exposure, self.exposure.case
        if case.is_test_labelled:
            after = exposure.losses_on_test(
                [predict(case.test, lines) for predict in exposure.models]
            )
            experiment = paired(case, "The test rows.", case.test, exposure.test_losses, after)
        else:
            back = {name: (1 / factor, -term / factor) for name, (factor, term) in lines.items()}
            losses = exposure.probe(exposure.rows, back), exposure.usual
            description = "Held-out rows, put into the test's unit and converted back."
            experiment = paired(case, description, exposure.rows, *losses)
        formulas = "\n".join(
            f"test[{name!r}] = test[{name!r}]"
            + f" * {factor:g}" * (factor != 1)
            + f" {'-' if term < 0 else '+'} {abs(term):g}" * (term != 0)
            for name, (factor, term) in lines.items()
        )
        subject = exposure.base.subject.converted(lines)
        description = f"Convert {listing(lines)} back to the unit of the training rows."
        return subject, Remedy(description, subject.code if subject else formulas, experiment)

    def _dropping(self, names: Sequence[str]) -> Tried | None:
        exposure, case = self.exposure, self.exposure.case
        rows = case.test if case.is_test_labelled else exposure.rows
        (fit,) = exposure.lab.train([(self.stand_in.without(names), Fold(self._train, rows))])
        if not fit:
            return None
        before = exposure.test_losses if case.is_test_labelled else exposure.transplanted(names)
        where = (
            "The test rows." if case.is_test_labelled else "Held-out rows given the test's values."
        )
        experiment = paired(case, where, rows, before, case.losses(rows, fit.held_out))
        subject = exposure.base.subject.without(names)
        return subject, Remedy(
            f"Fit it without {listing(names)}.{self._caveat}", subject.code, experiment
        )

    @property
    def _train(self) -> Rows:
        rows = self.exposure.base.fits[0].fold.train
        return self.exposure.case.some(rows, STAND_IN_ROWS) if self._caveat else rows

    @property
    def _caveat(self) -> str:
        return " A quick model stood in for this one." * (
            self.stand_in is not self.exposure.base.subject
        )
