"""`fit`: look for leaks, search, and diagnose what was found."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fitwright.api.arguments import MetricLike, Names, Options, budget_of, name, names, with_target
from fitwright.api.cases import read_test
from fitwright.api.watch import Watch
from fitwright.core.arrays import Array, Matrix
from fitwright.core.budget import Budget
from fitwright.core.method import Choice
from fitwright.data.reading import WithTarget, open_source
from fitwright.data.schema import Features
from fitwright.model.model import Model
from fitwright.model.record import Recipe
from fitwright.verbs import evaluate as evaluation
from fitwright.verbs.search.problem import pose
from fitwright.verbs.search.request import Request
from fitwright.verbs.search.search import Interrupted, search

SECONDS_PER_TEST_ROW = 2e-5


def fit(
    data: Any,
    target: Any = None,
    *,
    task: str | None = None,
    method: str | Choice | Sequence[str | Choice] | Recipe | None = None,
    time: float | Budget = 60,
    metric: MetricLike | None = None,
    valid: Any = None,
    test: Any = None,
    group: str | None = None,
    order: str | None = None,
    weight: str | None = None,
    drop: Names = (),
    seed: int | None = None,
    options: Options | None = None,
) -> Model:
    """Find a model that predicts `target` from the other columns of `data`.

    Args:
        data: A path, a pandas, Polars or Arrow table, a list of dicts, an array, or `(X, y)`.
        target: A column's name, the names of several binary columns, or the values themselves.
        task: "classify" or "regress"; inferred from the target unless given.
        method: One or more names or `method(...)` results, or a model's `recipe`.
        time: Seconds of wall-clock time. A recipe takes as long as it needs.
        metric: A metric's name, or a function `f(y_true, y_pred)`.
        valid: Rows that drive the selection, in place of folds of `data`.
        test: Rows to score and check for mismatch, once. They never influence the model.
        group: A column whose rows must stay on one side of every split.
        order: A date or number column; validation rows always come later than training rows.
        weight: A column of row weights, for training and for scores.
        drop: Columns not to learn from.
        seed: Seeds every random choice; 0, or a recipe's own, unless given.
        options: Settings of the reader, the fit and the methods; see `methods()`.

    Raises:
        FitwrightError: On a mistake in the data or the arguments.
        Interrupted: On Ctrl-C, with the best model so far.
    """
    budget, (data, target) = budget_of(time), with_target(data, target)
    if seed is None:
        seed = method.seed if isinstance(method, Recipe) else 0
    roles = name(group), name(order), name(weight)
    request = Request(target, task, metric, *roles, names(drop), int(seed))
    problem = pose(data, valid, request.using(method, options or {}), budget.seconds)
    # The test rows are read before the search, so that a mistake there cannot cost a model.
    test = WithTarget.if_pair(test, problem.target.names)
    watch = Watch.before_search(problem, data, valid, read_test(test, problem), budget)
    problem = watch.problem
    answers: list[tuple[Features, Matrix, Array]] = []
    if test is not None:
        source = open_source(test, problem.request.reading, "test")
        answers += evaluation.Answers(
            source, problem.schema, problem.target, problem.request.weight
        )
    scoring = SECONDS_PER_TEST_ROW * sum(len(y) for _, y, _ in answers)
    kept = min(budget.left / 2, scoring + watch.seconds_needed)
    found = search(problem, replace(budget, seconds=budget.seconds - kept), watch.advise)
    model, record = found.model, found.model.record
    if test is not None:
        assessment = evaluation.measure(model, answers, request.metric)
        notes = (
            () if assessment else (f"{source.name} has no target values, so it was not scored.",)
        )
        record = replace(record, test=assessment, notes=record.notes + notes)
    try:
        record = replace(record, conclusion=watch.after_search(found))
    except KeyboardInterrupt:
        raise Interrupted(replace(model, record=record)) from None
    except Exception as error:  # it must not cost the user a finished model
        warnings.warn(f"Skipped the diagnosis: {error!r}", RuntimeWarning, stacklevel=2)
    return replace(model, record=replace(record, seconds=budget.spent))
