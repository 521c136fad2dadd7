"""Fitwright's models for text tasks as a subject."""

from dataclasses import dataclass, replace

from fitwright.core.arrays import Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.data.splits import Fold
from fitwright.learners.catalogue import find
from fitwright.learners.sequences.practice import Learned, Practice, Trail
from fitwright.verbs.diagnose.networks.specimen import Specimen
from fitwright.verbs.diagnose.subject import Fit, Swaps
from fitwright.verbs.diagnose.subjects.configured import Configured


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnSkill(Configured):
    practice: Practice

    def specimen(self, fit: Fit) -> Specimen | None:
        """A pretrained network is known to start well."""
        trail: Trail = fit.model
        if (start := trail.start) is None:
            return None
        training = trail.training
        end = None if trail.has_diverged else training.skill
        return Specimen(
            start, end, training.phase, training.batches(), self.practice.hardware, rows=16
        )

    def train(self, fold: Fold, budget: Budget) -> Fit:
        turn = budget.within(self.seconds)
        learned = find(self.name).function(self.options, replace(self.practice, fold=fold), turn)
        if learned.is_interrupted:
            raise KeyboardInterrupt
        return self.fit_of(replace(learned, seconds=turn.spent), fold)

    def fit_of(self, learned: Learned, fold: Fold) -> Fit:
        trail = learned.trail
        assert trail
        scored = self.case.some(fold.train, min(len(fold.valid), 200))

        def predict(rows: Rows, swaps: Swaps) -> Matrix:
            return trail.training.losses(rows)[:, None]

        held_out = predict(fold.valid, {})
        return Fit(
            fold, held_out, learned.seconds, lambda: predict(scored, {}), predict, scored, trail
        )
