"""From the problem that a search poses to the case that a diagnosis examines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitwright.api.arguments import Options
from fitwright.core.budget import Budget
from fitwright.data.dataset import Dataset, has_target, labelled, read_weights
from fitwright.data.media.collection import Collection
from fitwright.data.media.finding import one_of, parts_of
from fitwright.data.reading import open_source
from fitwright.data.sampling import gather
from fitwright.data.source import Sheet, Source
from fitwright.learners.catalogue import find
from fitwright.learners.tables.lesson import Lesson
from fitwright.model.diagnosis import Finding
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.inquiry import Suspect
from fitwright.verbs.diagnose.table import Table
from fitwright.verbs.search.media import affordable_media
from fitwright.verbs.search.plan import extended, lesson_of
from fitwright.verbs.search.problem import Problem
from fitwright.verbs.search.request import Request

MOST_TEST_ROWS, MOST_TEST_CELLS, ENOUGH_LABELS = 10_000, 2_000_000, 200
CELLS_PER_SECOND = 60_000  # of budget: what a few dozen fits can get through
FEWEST_ROWS = 3000


@dataclass(frozen=True)
class Inputs:
    """The data in its parts. A `valid` or `test` that the user names replaces the data's own."""

    train: Any
    valid: Any
    test: Any

    @staticmethod
    def of(data: Any, valid: Any, test: Any, request: Request) -> "Inputs":
        detectors = (find(name).tasks == ("locate",) for name in request.method_names)
        task = request.task or ("locate" if any(detectors) else None)
        parts = parts_of(data, request.reading, task or (request.target and "classify") or None)
        train = one_of(parts, "train", is_quiet="train" in parts) if parts else data
        task = "locate" if getattr(train, "boxes", None) is not None else "classify"

        def part(given: Any, *wishes: str) -> Any:
            if given is None:
                return parts.get(wishes[0]) if "train" in parts else None
            return (
                one_of(own, *wishes) if (own := parts_of(given, request.reading, task)) else given
            )

        return Inputs(train, part(valid, "valid", "test"), part(test, "test", "valid"))

    @property
    def has_boxes(self) -> bool:
        return isinstance(self.train, Collection) and self.train.boxes is not None


@dataclass(frozen=True)
class Brief:
    """What `diagnose` was asked, whatever the kind of model."""

    data: Any
    test: Any
    request: Request
    options: Options
    budget: Budget


@dataclass(frozen=True)
class Setup:
    problem: Problem
    case: Case
    suspect: Suspect
    notes: Sequence[Finding]  # known before any experiment


def title_of(problem: Problem) -> str:
    return f"Diagnosis of {', '.join(problem.target.names)}, on {problem.train.sheet.source.name}"


def unscored(test: Source) -> str:
    return f"{test.name} has no target values, so it was not scored."


def read_test(test: Any, problem: Problem) -> Sheet | None:
    if test is None:
        return None
    most = np.clip(MOST_TEST_CELLS // len(problem.schema.columns), 1000, MOST_TEST_ROWS)
    source = open_source(test, problem.request.reading, "test")
    problem.schema.adopt(source, problem.target.names)
    if problem.schema.medium:
        most = affordable_media(source.peek(), problem.request, problem.shape.seconds / 2)
    return gather(source, int(most), problem.request.seed).sheet


def case_of(problem: Problem, test: Sheet | None) -> tuple[Case, Lesson]:
    """With the lesson that Fitwright's own methods would take on all of the case's rows."""
    request, lesson = problem.request, problem.plan.lesson
    parts, is_labelled = list(filter(None, (problem.train, problem.valid))), False
    splitter, known = lesson.sample.splitter, len(lesson)
    weight = np.concatenate([part.weight for part in parts])
    if test is not None:
        rows, is_labelled = _test_rows(problem, test)
        parts, splitter = [*parts, rows], extended(splitter, rows, request)
        weight = np.append(weight, rows.weight)
        lesson = lesson_of(parts, weight, problem.target, problem.metric, splitter, request.seed)
    sheets = tuple(part.sheet for part in parts)
    table = Table(
        problem.schema,
        lesson.sample.features,
        sheets,
        request.group,
        request.order,
        request.options.trust,
    )
    case = Case(
        target=problem.target,
        metric=problem.metric,
        y=lesson.y,
        weight=weight,
        splitter=splitter,
        numbers=np.concatenate([sheet.numbers for sheet in sheets]),
        folds=problem.plan.splits,
        train=np.arange(len(problem.train)),
        test=np.arange(known, len(lesson)),
        is_test_labelled=is_labelled,
        is_test_weighted=bool(test and request.weight and test.find(request.weight)),
        table=table,
        seed=request.seed,
    )
    return case, lesson


def _test_rows(problem: Problem, sheet: Sheet) -> tuple[Dataset, bool]:
    """The labelled rows or, if those are few, all rows without their labels."""
    schema, target = problem.schema, problem.target
    weight = problem.request.weight and sheet.find(problem.request.weight)
    if has_target(sheet, schema, target):
        rows, y, weights = labelled(sheet, target, weight)
        if len(rows) >= min(ENOUGH_LABELS, len(sheet) / 2):
            return Dataset(schema.read(rows), y, weights, rows).readable(), True
    weights = read_weights(sheet, weight) if weight else np.ones(len(sheet))
    sheet = sheet.take(np.flatnonzero(weights))
    y = np.zeros((len(sheet), target.outputs), problem.train.y.dtype)
    return Dataset(schema.read(sheet), y, weights[weights > 0], sheet).readable(), False


def affordable_rows(problem: Problem, seconds: float) -> int:
    """For each experiment's training."""
    return max(FEWEST_ROWS, int(CELLS_PER_SECOND * seconds / problem.shape.row_load))
