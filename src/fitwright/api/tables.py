"""`fit` with the table methods: search, score the test rows, and diagnose what was found."""

from dataclasses import replace
from typing import Any

from fitwright.api.cases import unscored
from fitwright.api.watch import Watch, concluded
from fitwright.core.arrays import Array, Matrix
from fitwright.core.budget import Budget
from fitwright.data.reading import open_source
from fitwright.data.schema import Features
from fitwright.model.model import Model
from fitwright.verbs import evaluate as evaluation
from fitwright.verbs.search.contest import Contest
from fitwright.verbs.search.search import outcome_of, search

SECONDS_PER_TEST_ROW = 2e-5


def fit_table(watch: Watch, test: Any, budget: Budget, contest: Contest | None = None) -> Model:
    """A `contest` that is already over takes the place of the search."""
    problem = watch.problem
    answers: list[tuple[Features, Matrix, Array]] = []
    if test is not None:
        source = open_source(test, problem.request.reading, "test")
        answers += evaluation.Answers(
            source, problem.schema, problem.target, problem.request.weight
        )
    scoring = SECONDS_PER_TEST_ROW * sum(len(y) for _, y, _ in answers)
    kept = min(budget.left / 2, scoring + watch.seconds_needed)
    rest = replace(budget, seconds=budget.seconds - kept)
    found = outcome_of(contest, rest) if contest else search(problem, rest, watch.advise)
    model, record = found.model, found.model.record
    if test is not None:
        assessment = evaluation.measure(model, answers, problem.request.metric)
        notes = () if assessment else (unscored(source),)
        record = replace(record, test=assessment, notes=record.notes + notes)
    return concluded(replace(model, record=record), lambda: watch.after_search(found), budget)
