"""From a finished contest to a model with its record."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitwright.core.arrays import Matrix
from fitwright.core.budget import Budget
from fitwright.core.options import changed
from fitwright.data.target import Classes
from fitwright.learners.tables.catalogue import stores_examples
from fitwright.learners.tables.drawing import draw
from fitwright.learners.tables.run import Run
from fitwright.model.assessment import Assessment, assess
from fitwright.model.intervals import Intervals, fit_intervals
from fitwright.model.model import Model, Predictor
from fitwright.model.record import Entry, HeldOut, NetworkRecord, Recipe, Record, Step
from fitwright.verbs.search.contest import Contest
from fitwright.verbs.search.importance import importance
from fitwright.verbs.search.leaderboard import leaderboard
from fitwright.verbs.search.problem import Problem
from fitwright.verbs.search.selection import Selection, Selector

INTERRUPTED = "The fit was interrupted; this is the best model found until then."


@dataclass(frozen=True)
class Found:
    """The model, with the fits behind it."""

    model: Model
    runs: Sequence[Run]
    held_out: Matrix  # the model's unflattered predictions, laid out like a run's
    first_fold: Predictor  # the model, as trained on the first fold


@dataclass(frozen=True)
class Finish:
    """All that follows from the candidates' held-out predictions, whatever kind they are."""

    problem: Problem
    selection: Selection
    shares: dict[Any, float]
    predictor: Predictor
    held_out: Matrix
    assessment: Assessment
    intervals: Intervals | None

    @staticmethod
    def of(problem: Problem, selector: Selector, pool: ThreadPoolExecutor) -> "Finish":
        selection = selector.select(np.arange(len(problem.validation.rows)))
        unflattered, outcome = selector.unflattered(pool)
        assessment = assess(outcome, problem.metric, problem.bootstrap)
        pairs = zip(selector.runs, selection.shares.tolist(), strict=True)
        shares = {run: share for run, share in pairs if share}
        predictor, intervals = selection.blend([run.predictor for run in shares]), None
        if not isinstance(problem.target, Classes):
            predicted = selection.predict(selector.predicted, slice(None))
            truth, coverage = problem.validation.loss.truth, problem.request.options.coverage
            intervals = fit_intervals(predicted, truth, problem.plan.weight, coverage)
        return Finish(problem, selection, shares, predictor, unflattered, assessment, intervals)

    def model(
        self,
        steps: tuple[Step, ...],
        board: tuple[Entry, ...],
        notes: Iterable[str],
        seconds: float,
        network: NetworkRecord | None = None,
    ) -> Model:
        problem, selection = self.problem, self.selection
        record = Record(
            source=problem.train.sheet.source.name,
            rows=len(problem.train),
            seconds=seconds,
            task_reason=problem.task_reason,
            columns=problem.columns,
            validation=problem.plan.scheme,
            held_out=_held_out(problem, self.held_out),
            assessment=self.assessment,
            baseline=next(entry.score for entry in board if entry.name == "baseline"),
            leaderboard=board,
            importance={},
            drawing=(),
            stores_examples=False,
            recipe=_recipe(problem, steps),
            notes=(*problem.notes, *notes),
            network=network,
        )
        finishing = (selection.calibration, selection.decision, self.intervals)
        return Model(problem.schema, problem.target, self.predictor, *finishing, record)


def assemble(contest: Contest, budget: Budget) -> Found:
    contest.close()
    problem = contest.problem
    finish = Finish.of(problem, Selector(problem, contest.runs), contest.pool)
    shares, selection, predictor = finish.shares, finish.selection, finish.predictor
    board = leaderboard(contest, shares, selection.decision, predictor, finish.assessment.score)
    first_fold = selection.blend([run.best.first_fold for run in shares])
    rises = importance(problem, first_fold, contest.pool, max(budget.left - 0.2, 0.25))
    steps = tuple(step_of(run, share) for run, share in shares.items())
    model = finish.model(steps, board, _notes(contest, shares), budget.spent)
    record = replace(
        model.record,
        importance=rises,
        drawing=draw(predictor, problem.schema, problem.target),
        stores_examples=any(stores_examples(step.method, step.options) for step in steps),
    )
    return Found(replace(model, record=record), contest.runs[1:], finish.held_out, first_fold)


def step_of(run: Run, share: float) -> Step:
    return Step(run.method.name, changed(run.options), run.best.rounds, run.rows, share)


def _held_out(problem: Problem, predicted: Matrix) -> HeldOut:
    order = np.argsort(problem.validation.rows)
    folds = problem.validation.fold_of_row[order].astype(np.int8)
    held = HeldOut(problem.plan.row_numbers[order], folds, predicted[order].astype(np.float32))
    marked = problem.plan.lesson.sample.features.take(problem.validation.rows[order][held.marked])
    return replace(held, checksum=marked.checksum())


def _recipe(problem: Problem, steps: tuple[Step, ...]) -> Recipe:
    request, target = problem.request, problem.target
    options = changed(replace(request.options, kinds={}, diagnose=True))
    if isinstance(target, Classes) and len(target.positive) == 1:
        options["positive"] = str(target.labels[0][target.positive[0]])
    if request.reading.missing:
        options["missing"] = request.reading.missing
    return Recipe(
        target=target.names,
        task=target.task,
        metric=problem.metric.name,
        group=request.group,
        order=request.order,
        weight=request.weight,
        seed=request.seed,
        kinds={column.name: column.kind for column in problem.schema.inputs},
        options=options,
        steps=steps,
    )


def sampling_notes(contest: Contest, members: Iterable[Run]) -> Iterator[str]:
    for run in members:
        if run.rows:
            yield f"{contest.name(run)} had time for only {run.rows:,} of the rows."


def _notes(contest: Contest, members: Iterable[Run]) -> Iterator[str]:
    if contest.interrupted.is_set():
        yield INTERRUPTED
    yield from sampling_notes(contest, members)
    if contest.budget.left < 1 and contest.cut_short.intersection(members):
        yield "The model was still improving when time ran out; more --time may help."
