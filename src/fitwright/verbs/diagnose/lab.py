"""Running experiments: which fits to make, on how many rows, before the time is up."""

import math
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.budget import Budget, cores, workers
from fitwright.data.splits import Fold
from fitwright.model.diagnosis import Experiment
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.evidence import paired
from fitwright.verbs.diagnose.subject import Fit, Subject, scored_rows

FIT_SHARE, LONGEST_FIT_SHARE = 1 / 8, 1 / 3  # of the whole budget
GROWTH, FIRST_ROWS, FEWEST_ROWS = 4, 120, 500
FEWEST_IN_A_PART = 15
ENOUGH_HELD_OUT = 8000


@dataclass(frozen=True, eq=False)
class Trial:
    """A subject's fits on the first few folds."""

    case: Case
    subject: Subject
    fits: tuple[Fit, ...]

    @cached_property
    def rows(self) -> Rows:
        return np.concatenate([fit.fold.valid for fit in self.fits])

    @cached_property
    def predicted(self) -> Matrix:
        return np.vstack([fit.held_out for fit in self.fits])

    @cached_property
    def losses(self) -> Array:
        return self.case.losses(self.rows, self.predicted)

    @cached_property
    def loss(self) -> float:
        return self.case.mean(self.rows, self.losses)

    @cached_property
    def training_loss(self) -> float:
        """On the first fold, which every trial has."""
        fit = self.fits[0]
        assert fit.training is not None
        return self.case.loss(scored_rows(fit.fold), fit.training)

    @cached_property
    def baseline_loss(self) -> float:
        return self.case.loss(self.rows, self.case.baseline(self.rows))

    def beside(self, other: "Trial") -> "Trial":
        """This trial on the folds that both have."""
        count = len(other.fits)
        return (
            self if count >= len(self.fits) else Trial(self.case, self.subject, self.fits[:count])
        )

    def ratio_to(self, other: "Trial") -> float:
        return (self.beside(other).loss + 1e-300) / (other.beside(self).loss + 1e-300)

    def against(self, other: "Trial", description: str) -> Experiment:
        """What this trial gains over the other."""
        before, after = other.beside(self), self.beside(other)
        return paired(self.case, description, after.rows, before.losses, after.losses)


@contextmanager
def laboratory(case: Case, budget: Budget) -> Iterator["Lab"]:
    """Experiments train models badly on purpose, so their warnings are of no use to the user."""
    with workers() as pool, warnings.catch_warnings(action="ignore"):
        yield Lab(case, budget, pool)


class Lab:
    """`folds` are the case's, with fewer rows if the subject is slow."""

    def __init__(self, case: Case, budget: Budget, pool: ThreadPoolExecutor) -> None:
        self.case, self.budget, self.pool = case, budget, pool
        self.folds = case.folds
        self.errors: dict[Subject, Exception] = {}
        self._failed: set[Subject] = set()
        self._fits: dict[Subject, list[Fit]] = {}
        self._on_parts: dict[tuple[Subject, int, int], Trial | None] = {}

    def remember(self, subject: Subject, fits: Sequence[Fit]) -> None:
        """Take fits that were made elsewhere, on the case's folds."""
        self._fits[subject] = list(fits)

    def affords(self, seconds: float, share: float = 1.0) -> bool:
        """Whether fits that take this long in all would use at most that share of what is left."""
        return seconds / cores() < share * self.budget.left

    def train(self, jobs: Sequence[tuple[Subject, Fold]], share: float = 1.0) -> list[Fit | None]:
        """In order. None starts once `share` of the remaining time is spent."""
        turn = self.budget.within(share * self.budget.left)

        def attempt(job: tuple[Subject, Fold]) -> Fit | None:
            subject, fold = job
            if turn.left <= 0:
                return None
            try:
                return subject.train(
                    fold, self.budget.within(LONGEST_FIT_SHARE * self.budget.seconds)
                )
            except Exception as error:  # a changed setting may be refused in any way
                self.errors[subject] = error
                return None

        return list(self.pool.map(attempt, jobs))

    def trials(self, subjects: Sequence[Subject], folds: int, share: float = 1.0) -> list[Trial]:
        """Of those subjects that could be trained, each on up to that many folds."""
        wanted = [
            (subject, number)
            for number in range(min(folds, len(self.folds)))
            for subject in subjects
            if number >= len(self._fits.get(subject, ())) and subject not in self._failed
        ]
        fits = self.train([(subject, self.folds[number]) for subject, number in wanted], share)
        for (subject, number), fit in zip(wanted, fits, strict=True):
            if fit and len(made := self._fits.setdefault(subject, [])) == number:
                made.append(fit)
            elif subject in self.errors:
                self._failed.add(subject)
        return [Trial(self.case, s, tuple(self._fits[s])) for s in subjects if self._fits.get(s)]

    def on_part(self, base: Trial, part: int, parts: int) -> Trial | None:
        """The trial again on its first two folds, with one of `parts` equal parts of the rows."""
        if (key := (base.subject, part, parts)) not in self._on_parts:
            jobs, case = [], self.case
            for fold in (fit.fold for fit in base.fits[:2]):
                dealt = case.splitter.take(fold.train).parts(parts, case.seed)
                jobs.append((base.subject, Fold(fold.train[dealt == part], fold.valid)))
            is_possible = len(jobs[0][1].train) >= FEWEST_IN_A_PART and self.affords(
                len(jobs) * base.fits[0].seconds / parts, 0.5
            )
            fits = tuple(takewhile(bool, self.train(jobs) if is_possible else ()))
            self._on_parts[key] = (
                Trial(case, base.subject, tuple(filter(None, fits))) if fits else None
            )
        return self._on_parts[key]

    def pace(self, subject: Subject) -> None:
        """Time the subject on growing samples, and cut the folds down to what it can take."""
        fold, allowed = self.folds[0], FIT_SHARE * self.budget.seconds
        total = len(fold.train)
        steps = int(math.log(max(total / FIRST_ROWS, 1), GROWTH))
        most, previous = total, None
        for rows in (total // GROWTH**step for step in range(steps, 0, -1)):
            (fit,) = self.train([(subject, self._cut(fold, rows, rows // 3))])
            if isinstance(self.errors.pop(subject, None), TimeoutError):
                most = min(most, rows // 2)
                break
            if fit:  # else the sample was too small for it, which says nothing of its speed
                power = (
                    np.clip(math.log(fit.seconds / previous, GROWTH), 0.6, 2) if previous else 0.6
                )
                most, previous = (
                    max(int(rows * (allowed / fit.seconds) ** (1 / power)), FEWEST_ROWS),
                    fit.seconds,
                )
                if most < GROWTH * rows:
                    break
        most = total if most > 0.7 * total else most
        held = np.cumsum([len(fold.valid) for fold in self.folds])
        needed = self.folds[: max(2, int(held.searchsorted(ENOUGH_HELD_OUT)) + 1)]
        room = ENOUGH_HELD_OUT if most == total else max(most, 1000)
        self.folds = [self._cut(f, len(f.train) * most // total, room) for f in needed]

    def regroup(self, name: str) -> None:
        """From now on, keep each value of this column on one side of every fold."""
        case = self.case
        splitter = replace(case.splitter, units=case.table.groups(name), grouped=True)
        if folds := splitter.take(case.train).folds(len(self.folds), case.seed):
            rows, self.case = (
                len(self.folds[0].train),
                replace(case, splitter=splitter, folds=folds),
            )
            self.folds, self._fits = folds, {}
            if rows < len(case.folds[0].train):
                self.limit(rows)

    def limit(self, rows: int) -> None:
        """Cut the folds down to at most so many training rows."""
        self.folds = [self._cut(fold, rows, rows) for fold in self.folds]

    def _cut(self, fold: Fold, train: int, valid: int) -> Fold:
        return Fold(self.case.some(fold.train, train), self.case.some(fold.valid, valid))
