"""The one experiment behind every suspicion about a split.

Two models with equally many training rows predict the same held-out rows. One may learn from those
rows' company, which is their own copies, groups or period. The other may not.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitwright.core.arrays import Array, Rows
from fitwright.data.splits import Fold
from fitwright.model.diagnosis import Experiment, Finding, Remedy
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.copies import Copies
from fitwright.verbs.diagnose.evidence import MATERIAL, before_and_after, is_proven, paired
from fitwright.verbs.diagnose.lab import Lab
from fitwright.verbs.diagnose.subject import Subject

MOST_ROWS, FEWEST_ROWS, FEWEST_HELD = 4000, 20, 8


@dataclass(frozen=True)
class Parting:
    lab: Lab
    subject: Subject
    who: str  # "the model", or the stand-in that is trained in its place

    @property
    def case(self) -> Case:
        return self.lab.case

    @cached_property
    def copies(self) -> list[Copies]:
        return list(Copies.of(self.case))

    @property
    def most_rows(self) -> int:
        cells = len(self.case.table.values) * self.case.y.shape[1]
        return min(max(1000, MOST_ROWS * 50 // max(50, cells)), len(self.lab.folds[-1].train))

    def __call__(
        self, held: Rows, rows: Rows, is_company: Array, company: str
    ) -> Experiment | None:
        """`rows` are those to train on. None if there are too few, or no labels to score with."""
        case, most = self.case, self.most_rows
        if len(held) < FEWEST_HELD or (~is_company).sum() < FEWEST_ROWS:
            return None
        if held[-1] in case.test and not case.is_test_labelled:
            return None
        held, strict = case.some(held, most), case.some(rows[~is_company], most)
        near = case.some(rows[is_company], len(strict) // 2)
        loose = np.union1d(near, case.some(strict, len(strict) - len(near)))
        jobs = [(self.subject, Fold(side, held)) for side in (strict, loose)]
        losses = [case.losses(held, fit.held_out) for fit in self.lab.train(jobs, 0.25) if fit]
        description = f"The same rows, by {self.who} trained first without {company} and then with."
        return paired(case, description, held, *losses) if len(losses) == 2 else None


def flattering(
    fact: str, score: str, share: float, experiment: Experiment | None, fix: str
) -> Finding:
    """A split in which `share` of the scored rows have company among the training rows."""
    flattery = share * experiment.gain if experiment and is_proven(experiment) else 0.0
    effect = "though no effect on the score could be shown"
    if flattery:
        effect = f"which flatters a {score} score by about {flattery:.0%}"
    return Finding(
        "leakage" if flattery >= MATERIAL else "shared-rows",
        f"{fact}, {effect}.",
        flattery >= MATERIAL,
        experiment,
        before_and_after(experiment, "honest", "as split") if experiment else None,
        Remedy(fix, "", experiment) if experiment else None,
        figures={"share": share, "flattery": flattery},
    )
