"""From a finished contest to a model with its record."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitwright.core.arrays import Matrix
from fitwright.core.budget import Budget
from fitwright.core.options import changed
from fitwright.data.target import Classes
from fitwright.learners.tables.catalogue import stores_examples
from fitwright.learners.tables.drawing import draw
from fitwright.learners.tables.run import Run
from fitwright.model.assessment import assess
from fitwright.model.intervals import fit_intervals
from fitwright.model.model import Model, Predictor
from fitwright.model.record import HeldOut, Recipe, Record, Step
from fitwright.verbs.search.contest import Contest
from fitwright.verbs.search.importance import importance
from fitwright.verbs.search.leaderboard import leaderboard
from fitwright.verbs.search.problem import Problem
from fitwright.verbs.search.selection import Selector


@dataclass(frozen=True)
class Found:
    """The model, with the fits behind it."""

    model: Model
    runs: Sequence[Run]
    held_out: Matrix  # the model's unflattered predictions, laid out like a run's
    first_fold: Predictor  # the model, as trained on the first fold


def assemble(contest: Contest, budget: Budget) -> Found:
    contest.close()
    problem, target = contest.problem, contest.problem.target
    selector = Selector(problem, contest.runs)
    selection = selector.select(np.arange(len(problem.validation.rows)))
    unflattered, outcome = selector.unflattered(contest.pool)
    assessment = assess(outcome, problem.metric, problem.bootstrap)

    pairs = zip(selector.runs, selection.shares.tolist(), strict=True)
    shares = {run: share for run, share in pairs if share}
    predictor = selection.blend([run.best.predictor for run in shares])
    intervals = None
    if not isinstance(target, Classes):
        predicted, truth = (
            selection.predict(selector.predicted, slice(None)),
            problem.validation.loss.truth,
        )
        intervals = fit_intervals(
            predicted, truth, problem.plan.weight, problem.request.options.coverage
        )

    board = leaderboard(contest, shares, selection.decision, predictor, assessment.score)
    first_fold = selection.blend([run.best.first_fold for run in shares])
    rises = importance(problem, first_fold, contest.pool, max(budget.left - 0.2, 0.25))
    recipe = _recipe(problem, shares)
    record = Record(
        source=problem.train.sheet.source.name,
        rows=len(problem.train),
        seconds=budget.spent,
        task_reason=problem.task_reason,
        columns=problem.columns,
        validation=problem.plan.scheme,
        held_out=_held_out(problem, unflattered),
        assessment=assessment,
        baseline=next(entry.score for entry in board if entry.name == "baseline"),
        leaderboard=board,
        importance=rises,
        drawing=draw(predictor, problem.schema, target),
        stores_examples=any(stores_examples(step.method, step.options) for step in recipe.steps),
        recipe=recipe,
        notes=(*problem.notes, *_notes(contest, shares)),
    )
    finishing = (selection.calibration, selection.decision, intervals)
    model = Model(problem.schema, target, predictor, *finishing, record)
    return Found(model, contest.runs[1:], unflattered, first_fold)


def _held_out(problem: Problem, predicted: Matrix) -> HeldOut:
    order = np.argsort(problem.validation.rows)
    folds = problem.validation.fold_of_row[order].astype(np.int8)
    return HeldOut(problem.plan.row_numbers[order], folds, predicted[order].astype(np.float32))


def _recipe(problem: Problem, shares: dict[Run, float]) -> Recipe:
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
        steps=tuple(
            Step(run.method.name, changed(run.options), run.best.rounds, run.rows, share)
            for run, share in shares.items()
        ),
    )


def _notes(contest: Contest, members: Iterable[Run]) -> Iterator[str]:
    if contest.interrupted.is_set():
        yield "The fit was interrupted; this is the best model found until then."
    for run in members:
        if run.rows:
            yield f"{contest.name(run)} had time for only {run.rows:,} of the rows."
    if contest.budget.left < 1 and contest.cut_short.intersection(members):
        yield "The model was still improving when time ran out; more --time may help."
