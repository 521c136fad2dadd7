"""Methods that combine other methods. Each member's rounds are chosen on inner folds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from fitwright.core.arrays import Matrix, Rows
from fitwright.core.errors import FitwrightError
from fitwright.core.options import option
from fitwright.learners.tables.lesson import BOTH, Lesson, Round, TableMethod, table_method
from fitwright.learners.tables.methods.linear import penalised_path
from fitwright.learners.tables.predictors import Stack, average
from fitwright.learners.tables.run import Checkpoint, Run, Validation
from fitwright.learners.tables.trainee import outer_halt
from fitwright.metrics.links import scores_of
from fitwright.model.model import Predictor


def _member(name: str, lesson: Lesson) -> TableMethod:
    from fitwright.learners.tables.catalogue import METHODS, find

    method = find(name)
    method.require("regress" if lesson.is_regression else "classify")
    if method in (bagging, voting, stacking):
        others = ", ".join(
            name for name in METHODS if name not in ("bagging", "voting", "stacking")
        )
        raise FitwrightError(f"{name!r} cannot be a member of an ensemble. Choose from {others}.")
    return method


def _in_step(
    methods: list[TableMethod], lesson: Lesson, folds: int, share: float
) -> Iterator[list[Run]]:
    """The members' runs on inner folds, a little further along each time."""
    inner = lesson.sample.splitter.folds(folds, lesson.seed, share)
    if not inner:
        raise FitwrightError("There are too few rows or groups for an ensemble. Try method='tree'.")
    validation = Validation.of(lesson, inner, np.arange(len(lesson)), lesson.threads)
    runs = [Run(method, method.options(), validation) for method in methods]
    for run in runs:
        run.advance(1)
    yield runs
    while waiting := [run for run in runs if not run.finished]:
        for run in waiting:  # one member at a time keeps a round short, and so stoppable
            run.advance(run.next_stride, halt=outer_halt.get())
            yield runs


@dataclass(frozen=True)
class Bagging:
    base: str = option("tree", "The method to fit on each sample.")
    copies: int = option(100, "The most samples.", ge=1)


@table_method("bagging", "Ensembles", BOTH, stride=8)
def bagging(options: Bagging, lesson: Lesson) -> Iterator[Round]:
    """The average of one method fitted on many bootstrap samples of the rows."""
    base = _member(options.base, lesson)
    *_, (trial,) = _in_step([base], lesson, 1, 0.2)
    random = np.random.default_rng(lesson.seed)
    copies: list[Predictor] = []
    total = np.zeros(1)
    while len(copies) < options.copies:
        rows = random.integers(len(lesson), size=len(lesson))
        resampled = replace(lesson.take(rows, int(random.integers(2**31))), held_out=None)
        *_, last = islice(base.train(base.options(), resampled), trial.best.rounds)
        copies.append(last.predictor())
        if lesson.held_out is not None:
            total = total + copies[-1](lesson.held_out.take(slice(None)))
        yield Round(partial(average, copies[:]), partial(np.divide, total, len(copies)))


@dataclass(frozen=True)
class Members:
    members: tuple[str, ...] = option(
        (), "The methods to combine; a linear model, extra-trees and gradient-boosting unless set."
    )


def _members(options: Members, lesson: Lesson) -> list[TableMethod]:
    usual = ("ridge" if lesson.is_regression else "logistic", "extra-trees", "gradient-boosting")
    return [_member(name, lesson) for name in options.members or usual]


@table_method("voting", "Ensembles", BOTH, stride=6)
def voting(options: Members, lesson: Lesson) -> Iterator[Round]:
    """The plain average of several methods' amounts or probabilities."""

    def vote(members: list[Checkpoint]) -> Predictor:
        return average([member.predictor for member in members])

    for runs in _in_step(_members(options, lesson), lesson, 1, 0.2):
        yield Round(partial(vote, [run.best for run in runs]))


@table_method("stacking", "Ensembles", BOTH, stride=6)
def stacking(options: Members, lesson: Lesson) -> Iterator[Round]:
    """A linear model that learns from what several methods predict for rows they did not see."""

    def stack(members: list[Checkpoint], held_out: Matrix, rows: Rows) -> Predictor:
        scores = np.hstack([scores_of(lesson.link, each) for each in held_out])
        (head,) = penalised_path(scores, lesson.take(rows), [5.0])
        return Stack(tuple(member.predictor for member in members), head, lesson.link)

    for runs in _in_step(_members(options, lesson), lesson, 3, 1.0):
        held_out = np.stack([run.unflattered for run in runs])
        yield Round(partial(stack, [run.best for run in runs], held_out, runs[0].validation.rows))
