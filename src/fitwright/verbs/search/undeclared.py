"""Looking for a date or a repeating identifier that should have governed the split.

Two small models with equally many training rows predict the same held-out rows. One may learn
from those rows' own period or groups, as under a random split; the other may not.
"""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from fitwright.core.arrays import Array
from fitwright.core.budget import Budget
from fitwright.core.errors import quoted
from fitwright.data.dataset import read_groups
from fitwright.data.kinds import named_like_a_key
from fitwright.data.splits import Fold, Splitter
from fitwright.learners.tables.methods.boosting import Boosting, gradient_boosting
from fitwright.learners.tables.methods.linear import Penalised, logistic
from fitwright.learners.tables.run import Run, Validation
from fitwright.metrics.scores import metrics_for
from fitwright.model.assessment import outcome_of
from fitwright.report.blocks import figure
from fitwright.verbs.search.problem import Problem

MOST_ROWS, FEWEST_ROWS = 4000, 100
MOST_SUSPECTS = 2  # of each sort
FEWEST_GROUPS = 12
CLEARLY_WORSE = 1.12


@dataclass(frozen=True)
class Suspect:
    column: str
    values: Array
    is_time: bool


def warnings_for(problem: Problem, pool: ThreadPoolExecutor, budget: Budget) -> list[str]:
    if len(problem.train) < FEWEST_ROWS:
        return []
    suspects = [*_dates(problem)][:MOST_SUSPECTS] + _identifiers(problem)[:MOST_SUSPECTS]
    found: dict[bool, str] = {}
    for suspect in suspects:
        is_due = suspect.is_time not in found and (budget.left > 0 or suspect is suspects[0])
        if is_due and (warning := _examine(suspect, problem, pool)):
            found[suspect.is_time] = warning
    return list(found.values())


def _dates(problem: Problem) -> Iterator[Suspect]:
    if problem.request.order:
        return
    owners = problem.schema.number_owners
    for column in dict.fromkeys(owners):
        if column.kind == "date" or re.search(
            r"(?i)timestamp|date$|^(time|day|week|year)$", column.name
        ):
            yield Suspect(
                column.name, problem.train.features.numbers[:, owners.index(column)], True
            )


def _identifiers(problem: Problem) -> list[Suspect]:
    """Columns that sort the rows into many groups, those that say most about the target first."""
    if problem.request.group:
        return []
    schema, train = problem.schema, problem.train
    groups = {
        column.name: codes
        for column, codes in zip(schema.categories, train.features.codes.T, strict=True)
        if named_like_a_key(column.name) or len(column.levels) >= 30
    }
    for column in schema.columns:
        is_entity = re.search(r"(?i)(patient|subject|user|customer|store|shop|group)$", column.name)
        if (column.kind == "dropped" and named_like_a_key(column.name)) or (
            column.kind == "number" and is_entity
        ):
            groups[column.name] = read_groups(train.sheet, column.name)
    y = train.y[:, train.y.var(axis=0).argmax()]
    ranked = []
    for name, codes in groups.items():
        counts = np.bincount(codes)
        if FEWEST_GROUPS <= (count := np.count_nonzero(counts)) <= 0.8 * len(codes):
            means = np.bincount(codes, y) / np.maximum(counts, 1)
            unexplained = np.square(y - means[codes]).sum() / (len(y) - count)
            ranked.append((not named_like_a_key(name), unexplained, name))
    return [Suspect(name, groups[name], False) for *_, name in sorted(ranked)]


def _examine(suspect: Suspect, problem: Problem, pool: ThreadPoolExecutor) -> str | None:
    random, values = np.random.default_rng(0), suspect.values
    most = max(1000, MOST_ROWS * 50 // max(50, problem.shape.width * problem.shape.outputs))
    if suspect.is_time:
        rows = random.permutation(np.flatnonzero(np.isfinite(values)))[:most]
        is_new = values[rows] > np.quantile(values[rows], 0.7) if len(rows) else rows > 0
    else:  # whole groups where they are small, so that rows keep their company
        rank = random.permutation(values.max() + 1)[values] / values.max()
        rows = random.permutation(
            np.flatnonzero(rank <= max(most / len(values), 100 / values.max()))
        )[:most]
        is_new = rank[rows] > np.quantile(rank[rows], 0.7)
    old, new = rows[~is_new], rows[is_new]
    if min(len(old), len(new)) < FEWEST_ROWS / 5 or len(new) > len(old):
        return None
    whole = problem.plan.lesson
    is_held = Splitter(whole.sample.splitter.units[new], np.zeros(len(new))).parts(5, 0) < 2
    held, company = new[is_held], new[~is_held]
    folds = [Fold(old, held), Fold(np.concatenate([old[len(company) :], company]), held)]
    validation = Validation.of(whole, folds, None)
    if problem.shape.outputs > 10:  # boosting needs a tree for each class
        run = Run(logistic, Penalised(5.0, "smooth"), validation)
    else:
        run = Run(
            gradient_boosting,
            Boosting(learning_rate=0.15, leaves=15, bins=63, columns=0.9),
            validation,
        )
    run.advance(30, pool.map)
    strict, loose = np.split(validation.loss(run.best.predicted), 2)
    excess = strict - loose
    if not (
        strict.mean() > CLEARLY_WORSE * loose.mean()
        and excess.mean() > 3 * excess.std() / len(held) ** 0.5
    ):
        return None
    metric = metrics_for(problem.target.task)[0]
    worse, usual = (
        figure(
            metric(outcome_of(problem.target, whole.y[held], predicted, None), np.ones(len(held))),
            3,
        )
        for predicted in np.split(run.best.predicted, 2)
    )
    name = quoted(suspect.column)
    rows_meant, flag = (
        (f"later in {name}", "order") if suspect.is_time else (f"of a new {name}", "group")
    )
    return (
        f"The score below is too good for rows {rows_meant}. In a quick trial, {metric.name} was "
        f"{worse} on such rows, against {usual} under a random split. If the model will meet them, "
        f"fit with --{flag} {name}."
    )
