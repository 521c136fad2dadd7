"""Running experiments: which fits to make, on how many rows, before the time is up."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import TypeAlias

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.budget import Budget, cores, workers
from fitwright.data.splits import Fold
from fitwright.model.diagnosis import Experiment, Picture
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.evidence import bars, paired
from fitwright.verbs.diagnose.subject import Fit, Subject, scored_rows

Job: TypeAlias = tuple[Subject, Fold]

FIT_SHARE, LONGEST_FIT_SHARE = 1 / 8, 1 / 3  # of the whole budget
QUICK_SHARE = 0.005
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
        return self.case.loss(
            scored_rows(fit.fold) if fit.scored is None else fit.scored, fit.training
        )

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


def training_and_unseen(title: str, labels: Sequence[str], trials: Sequence[Trial]) -> Picture:
    training, unseen = [t.training_loss for t in trials], [t.loss for t in trials]
    return bars(title, labels, training_rows=training, unseen_rows=unseen)


@contextmanager
def laboratory(case: Case, budget: Budget, one_at_a_time: bool = False) -> Iterator["Lab"]:
    """Experiments train models badly on purpose, so their warnings are of no use to the user.

    Networks go one at a time: they have threads of their own, and share one random generator.
    """
    with (
        nullcontext() if one_at_a_time else workers() as pool,
        warnings.catch_warnings(action="ignore"),
    ):
        yield Lab(case, budget, pool)


class Lab:
    """`folds` are the case's, with fewer rows if the subject is slow."""

    def __init__(self, case: Case, budget: Budget, pool: ThreadPoolExecutor | None) -> None:
        self.case, self.budget, self.pool = case, budget, pool
        self._use(case.folds)

    def _use(self, folds: list[Fold]) -> None:
        self.folds = folds
        self.errors: dict[Subject, Exception] = {}  # of those that failed on a fold
        self._fits: dict[Subject, list[Fit]] = {}
        self._on_parts: dict[tuple[Subject, int, int], Trial | None] = {}

    def remember(self, subject: Subject, fits: Sequence[Fit]) -> None:
        """Take fits that were made elsewhere, and their folds."""
        self._fits[subject], self.folds = list(fits), [fit.fold for fit in fits]

    def affords(self, seconds: float, share: float = 1.0) -> bool:
        """Whether fits that take this long in all would use at most that share of what is left."""
        return seconds / (cores() if self.pool else 1) < share * self.budget.left

    @contextmanager
    def keeping(self, share: float) -> Iterator[None]:
        """Hold back a share of the whole budget for later questions."""
        whole = self.budget
        self.budget = replace(whole, seconds=(1 - share) * whole.seconds)
        try:
            yield
        finally:
            self.budget = whole

    def train(self, jobs: Sequence[Job], share: float = 1.0) -> list[Fit | None]:
        """None for a job that failed, or that `share` of the remaining time did not reach."""
        return [fit if isinstance(fit, Fit) else None for fit in self._attempts(jobs, share)]

    def trials(self, subjects: Sequence[Subject], folds: int, share: float = 1.0) -> list[Trial]:
        """Of those subjects that could be trained, each on up to that many folds."""
        wanted = [
            (subject, number)
            for number in range(min(folds, len(self.folds)))
            for subject in subjects
            if number >= len(self._fits.get(subject, ())) and subject not in self.errors
        ]
        results = self._attempts([(subject, self.folds[n]) for subject, n in wanted], share)
        for (subject, number), result in zip(wanted, results, strict=True):
            if isinstance(result, Exception):
                self.errors[subject] = result
            elif result and len(made := self._fits.setdefault(subject, [])) == number:
                made.append(result)
        return self.known(subjects)

    def known(self, subjects: Iterable[Subject]) -> list[Trial]:
        return [Trial(self.case, s, tuple(self._fits[s])) for s in subjects if self._fits.get(s)]

    def on_part(self, base: Trial, part: int, parts: int) -> Trial | None:
        """The trial again with one of `parts` equal parts of the rows; if slow, on two folds."""
        if (key := (base.subject, part, parts)) not in self._on_parts:
            jobs, case = [], self.case
            is_quick = base.fits[0].seconds < QUICK_SHARE * self.budget.seconds
            for fold in (fit.fold for fit in base.fits[: None if is_quick else 2]):
                dealt = case.splitter.take(fold.train).parts(parts, case.seed)
                jobs.append((base.subject, Fold(fold.train[dealt == part], fold.valid)))
            is_possible = len(jobs[0][1].train) >= FEWEST_IN_A_PART
            is_affordable = self.affords(len(jobs) * base.fits[0].seconds / parts, 0.5)
            results = self.train(jobs) if is_possible and is_affordable else []
            fits = tuple(filter(None, takewhile(bool, results)))
            self._on_parts[key] = Trial(case, base.subject, fits) if fits else None
        return self._on_parts[key]

    def limit(self, rows: int) -> None:
        """Cut the folds down to at most so many training rows."""
        self._use([self.cut(fold, rows, rows) for fold in self.folds])

    def pace(self, subject: Subject) -> None:
        """Cut the folds down to what the subject can take, and to as few as will do."""
        total = len(self.folds[0].train)
        if (most := self._affordable_rows(subject)) > 0.7 * total:
            most = total
        held = np.cumsum([len(fold.valid) for fold in self.folds])
        needed = self.folds[: max(2, int(held.searchsorted(ENOUGH_HELD_OUT)) + 1)]
        room = ENOUGH_HELD_OUT if most == total else max(most, 1000)
        self._use([self.cut(fold, len(fold.train) * most // total, room) for fold in needed])

    def regroup(self, name: str) -> None:
        """From now on, keep each value of this column on one side of every fold."""
        case, rows = self.case, len(self.folds[0].train)
        splitter = replace(case.splitter, units=case.table.groups(name), grouped=True)
        if folds := splitter.take(case.train).folds(len(self.folds), case.seed):
            self.case = replace(case, splitter=splitter, folds=folds)
            self._use(folds)
            if rows < len(case.folds[0].train):
                self.limit(rows)

    def _affordable_rows(self, subject: Subject) -> int:
        """From its times on growing samples."""
        fold, allowed = self.folds[0], FIT_SHARE * self.budget.seconds
        most, previous = len(fold.train), 0.0
        steps = int(math.log(max(len(fold.train) / FIRST_ROWS, 1), GROWTH))
        for rows in (len(fold.train) // GROWTH**step for step in range(steps, 0, -1)):
            (fit,) = self._attempts([(subject, self.cut(fold, rows, rows // 3))], 1)
            if isinstance(fit, TimeoutError):
                return int(rows) // 2
            if not isinstance(fit, Fit):  # too small a sample for it says nothing of its speed
                continue
            power = min(max(math.log(fit.seconds / previous, GROWTH), 0.6), 2) if previous else 1
            most = max(int(rows * (allowed / fit.seconds) ** (1 / power)), FEWEST_ROWS)
            if most < 2 * rows:  # fixed costs overstate the growth, so a doubtful step is taken
                break
            previous = fit.seconds
        return int(most)

    def _attempts(self, jobs: Sequence[Job], share: float) -> list[Fit | Exception | None]:
        turn = self.budget.within(share * self.budget.left)

        def attempt(subject: Subject, fold: Fold) -> Fit | Exception | None:
            limit = self.budget.within(LONGEST_FIT_SHARE * self.budget.seconds)
            try:
                return subject.train(fold, limit) if turn.left > 0 else None
            except Exception as error:  # a changed setting may be refused in any way
                return error

        return list((self.pool.map if self.pool else map)(lambda job: attempt(*job), jobs))

    def cut(self, fold: Fold, train: int, valid: int) -> Fold:
        return Fold(self.case.some(fold.train, train), self.case.some(fold.valid, valid))
