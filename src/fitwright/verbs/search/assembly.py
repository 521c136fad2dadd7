"""From a finished search to a model with its record."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fitwright.core import options
from fitwright.core.budget import Budget
from fitwright.data.target import Classes
from fitwright.learners.tables.catalogue import stores_examples
from fitwright.learners.tables.drawing import draw
from fitwright.learners.tables.predictors import Blend
from fitwright.learners.tables.run import Run
from fitwright.metrics.scores import Score
from fitwright.model.assessment import assess
from fitwright.model.intervals import fit_intervals
from fitwright.model.model import Model, Predictor
from fitwright.model.record import Entry, HeldOut, Recipe, Record, Step
from fitwright.store.codec import arrays_of
from fitwright.verbs.search.importance import importance, seconds_for_a_row
from fitwright.verbs.search.problem import Problem
from fitwright.verbs.search.schedule import Search
from fitwright.verbs.search.selection import Selection, Selector


def assemble(search: Search, budget: Budget, warnings: Sequence[str]) -> Model:
    search.close()
    problem, validation = search.problem, search.problem.validation
    request, target = problem.request, problem.target
    # The baseline may win only where the user left the choice open.
    runs = (search.runs[1:] if request.method_names else search.runs) or search.runs
    fixed = None
    if request.recipe and len(search.runs) == 1 + len(request.recipe.steps):
        fixed = np.array([step.share for step in request.recipe.steps])
    selector = Selector(
        problem, runs, np.array([_effort(run.best.predictor) for run in runs]), fixed
    )
    parts = np.unique(validation.parts).tolist()
    selection = selector.select(np.arange(len(validation.rows)))
    by_part = dict(zip(parts, search.pool.map(selector.without_part, parts), strict=True))
    unflattered, outcome = selector.unflattered(by_part)

    shares = {
        run: share for run, share in zip(runs, selection.shares.tolist(), strict=True) if share
    }
    predictor = _blend([run.best.predictor for run in shares], selection)
    steps = tuple(search.step(run, share) for run, share in shares.items())
    assessment = assess(outcome, problem.metric, problem.bootstrap)
    entries = _leaderboard(search, shares, selection)
    final = _final_entry(predictor, assessment.score, entries)
    intervals = None
    if not isinstance(target, Classes):
        predicted = selection.predict(selector.predicted, slice(None))
        intervals = fit_intervals(
            predicted, validation.loss.truth, problem.plan.weight, request.options.coverage
        )
    first_fold = _blend([run.best.first_fold for run in shares], selection)
    rises = importance(problem, first_fold, search.pool, max(budget.left - 0.2, 0.25))
    order = np.argsort(validation.rows)
    sign = -1 if problem.metric.higher_is_better else 1
    record = Record(
        source=problem.train.sheet.source.name,
        rows=len(problem.train),
        seconds=budget.spent,
        task_reason=problem.task_reason,
        columns=problem.columns,
        validation=problem.plan.scheme,
        held_out=HeldOut(
            problem.plan.row_numbers[order],
            validation.fold_of_row[order].astype(np.int8),
            unflattered[order].astype(np.float32),
        ),
        assessment=assessment,
        baseline=entries[0].score,
        leaderboard=(final, *sorted(entries, key=lambda entry: sign * entry.score.value)),
        importance=rises,
        drawing=draw(predictor, problem.schema, target),
        stores_examples=any(stores_examples(step.method, step.options) for step in steps),
        recipe=_recipe(problem, steps),
        warnings=tuple(warnings),
        notes=(*problem.notes, *_notes(search, steps)),
    )
    return Model(
        problem.schema,
        target,
        predictor,
        selection.calibration,
        selection.decision,
        intervals,
        record,
    )


def _size(predictor: Predictor) -> int:
    return sum(array.nbytes for array in arrays_of(predictor))


def _effort(predictor: Predictor) -> int:
    """What predicting costs, without a clock: following an index is slow beside multiplying."""
    return sum(
        array.nbytes * (10 if array.dtype.kind == "i" else 1) for array in arrays_of(predictor)
    )


def _blend(members: list[Predictor], selection: Selection) -> Predictor:
    shares = tuple(filter(None, selection.shares.tolist()))
    return members[0] if len(members) == 1 else Blend(tuple(members), shares, selection.link)


def _leaderboard(search: Search, shares: dict[Run, float], selection: Selection) -> list[Entry]:
    problem = search.problem

    def entry(run: Run) -> Entry:
        predicted = run.unflattered
        if run is search.runs[0] and not problem.shape.is_regression:
            # The folds' class shares differ by chance, which must not count as a ranking.
            predicted = np.broadcast_to(predicted.mean(axis=0), predicted.shape)
        outcome = problem.outcome(predicted, selection.decision)
        return Entry(
            search.name(run),
            run.method.name,
            options.changed(run.options),
            run.best.rounds,
            problem.bootstrap.score(problem.metric, outcome),
            run.seconds,
            seconds_for_a_row(run.best.predictor, problem),
            _size(run.best.predictor),
            shares.get(run, 0.0),
        )

    return [entry(run) for run in search.runs]


def _final_entry(predictor: Predictor, score: Score, entries: list[Entry]) -> Entry:
    members = [entry for entry in entries if entry.share]
    return replace(
        members[0],
        name="final model",
        **({"method": "blend", "options": {}, "rounds": 1} if len(members) > 1 else {}),  # type: ignore[arg-type]
        score=score,
        fit_seconds=sum(entry.fit_seconds for entry in members),
        predict_seconds=sum(entry.predict_seconds for entry in members),
        size=_size(predictor),
        share=0.0,
    )


def _recipe(problem: Problem, steps: tuple[Step, ...]) -> Recipe:
    request, target = problem.request, problem.target
    settings = options.changed(replace(request.options, kinds={}))
    if isinstance(target, Classes) and len(target.positive) == 1:
        settings["positive"] = str(target.labels[0][target.positive[0]])
    if request.reading.missing:
        settings["missing"] = request.reading.missing
    kinds = {column.name: column.kind for column in problem.schema.inputs}
    roles = (request.group, request.order, request.weight)
    return Recipe(
        target.names, target.task, problem.metric.name, *roles, request.seed, kinds, settings, steps
    )


def _notes(search: Search, steps: Sequence[Step]) -> list[str]:
    notes = [
        f"{step.method} had time for only {step.rows:,} of the rows; more --time would use more."
        for step in steps
        if step.rows
    ]
    if search.interrupted.is_set():
        notes.append("The fit was interrupted; this is the best model found until then.")
    return notes
