"""The diagnosis of a model for a text task. All that it knows of a prediction is its loss."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.data.schema import Schema
from fitwright.data.source import ReadOptions, Sheet, Source
from fitwright.data.splits import Fold, Splitter
from fitwright.data.target import Quantity
from fitwright.metrics.scores import METRICS
from fitwright.model.diagnosis import Experiment, Finding, Remedy
from fitwright.model.tasks.base import TextAssessment
from fitwright.report.blocks import rough
from fitwright.verbs.diagnose import mismatch, remarks
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.evidence import Answer, before_and_after, is_proven, paired
from fitwright.verbs.diagnose.exposure import Exposure
from fitwright.verbs.diagnose.lab import Lab
from fitwright.verbs.diagnose.networks.stall import Stall
from fitwright.verbs.diagnose.networks.traits import of_texts
from fitwright.verbs.diagnose.subject import Subject
from fitwright.verbs.diagnose.table import Table
from fitwright.verbs.diagnose.variations import Variations

DIVERGED = 1e4  # as a loss
PERFECT = {"accuracy": 1, "f1": 1, "chrf": 100}


@dataclass(frozen=True)
class TextCase(Case):
    """A prediction is one column, with the example's loss for each unit."""

    unit: str = ""
    untrained: float = 0.0  # the loss of a network that has learned nothing

    @staticmethod
    def of(
        texts: Sequence[str],
        numbers: Array,
        sizes: Array,
        units: Array,
        fold: Fold,
        test: Rows,
        seed: int,
    ) -> "TextCase":
        source = Source("the texts", iter(()), ReadOptions())
        sheet = Sheet(source, pa.record_batch({"row": numbers}), numbers)
        blank = Table(Schema(()), Schema(()).read(sheet), (sheet,), None, None, ())
        train = np.arange(fold.train.max() + 1)
        return TextCase(
            target=Quantity("loss", 0, 1, False),
            metric=METRICS["log_loss"],
            y=np.zeros((len(texts), 1)),
            weight=sizes.astype(float),
            splitter=Splitter(units, np.zeros_like(units)),
            numbers=numbers,
            folds=[fold],
            train=train,
            test=test,
            is_test_labelled=True,
            is_test_weighted=True,
            table=of_texts(blank, texts, fold.train),
            seed=seed,
        )

    @property
    def measure(self) -> str:
        return f"loss per {self.unit}"

    def losses(self, rows: Rows, predicted: Matrix) -> Array:
        return np.nan_to_num(predicted[:, 0], nan=DIVERGED).clip(max=DIVERGED)

    def baseline(self, rows: Rows) -> Matrix:
        return np.full((len(rows), 1), self.untrained)


def shortfalls(test: TextAssessment, held: TextAssessment) -> Experiment | None:
    """How far the task's own score is from perfect, on each side. A tagger can miss twice the
    entities at nearly the same loss, since most words are in none."""
    if (perfect := PERFECT.get(held.metric)) is None or test.score.value >= perfect:
        return None
    before, after = perfect - test.score.value, perfect - held.score.value
    change = 1 - after / before
    reach = 1.96 * math.hypot(held.score.error, test.score.error * after / before) / before
    description, measure = "From the test rows to held-out ones.", f"the shortfall in {held.metric}"
    return Experiment(
        description, measure, before, after, change, change - reach, change + reach, test.rows
    )


@dataclass
class TextStall(Stall):
    by_score: Experiment | None = None  # from `shortfalls`

    def remarks(self, lab: Lab, tried: Variations) -> Iterator[Finding]:
        return remarks.weak_segments(tried.base)

    def of_test_rows(self, exposure: Exposure, stand_in: Subject) -> Iterator[Answer]:
        excess, moved = mismatch.excess_of(exposure), list(exposure.shift.moved)
        difference = f"They differ in {mismatch.told(exposure, moved)}." if moved else ""
        cost = max(excess.before - excess.after, 0)
        real = (
            e for e in (excess, self.by_score) if e and mismatch.is_real(e, lambda: bool(moved))
        )
        if not (proof := next(real, None)):
            sentence = f"{mismatch.no_harder(excess)} {difference}".strip()
            yield Answer(Finding("test", sentence, experiment=excess))
            return
        excess = proof
        sizes = f"{rough(excess.before)}, against {rough(excess.after)}"
        reason = difference or "They look alike, so their topics or their right answers differ."
        sentence = f"On the test rows, {excess.measure} is {sizes}. {reason}"
        picture = (
            exposure.shift.picture(moved[0])
            if moved
            else before_and_after(excess, "test", "held-out")
        )
        finding = Finding(
            "mismatch", sentence, True, excess, picture, _by_learning(exposure, stand_in)
        )
        cause = "inputs" if moved else "relationship"
        yield Answer(replace(finding, columns=tuple(moved), cause=cause), cost)


def _by_learning(exposure: Exposure, subject: Subject) -> Remedy | None:
    lab, case, fit = exposure.lab, exposure.case, exposure.base.fits[0]
    added, held = case.test[::2], case.test[1::2]
    if not lab.affords(fit.seconds):
        return None
    (trial,) = lab.train([(subject, Fold(np.append(fit.fold.train, added), fit.fold.valid))])
    if not (trial and trial.predict):
        return None
    description = "Half of the test examples, by a model that also learned from the other half."
    experiment = paired(
        case,
        description,
        held,
        exposure.test_losses[1::2],
        case.losses(held, trial.predict(held, {})),
    )
    advice = "Add examples like the test's to the training data."
    return Remedy(advice, "", experiment) if is_proven(experiment, 0) else None
