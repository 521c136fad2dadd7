"""Setting up the diagnosis of an estimator that the user brings."""

import math
import re
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from fitwright.api.arguments import Options
from fitwright.api.cases import Brief, Setup, case_of, read_test
from fitwright.api.estimators import FitwrightClassifier, FitwrightRegressor
from fitwright.api.makers import choice_of, in_python
from fitwright.core.arrays import Matrix, Rows
from fitwright.core.errors import FitwrightError
from fitwright.core.progress import quiet
from fitwright.data.cells import decoded
from fitwright.data.kinds import infer_column
from fitwright.data.numbers import is_numeric
from fitwright.data.reading import WithTarget, open_source
from fitwright.data.schema import Kind
from fitwright.data.source import is_text
from fitwright.model.diagnosis import Finding
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.flattery import flattery
from fitwright.verbs.diagnose.inquiry import Suspect
from fitwright.verbs.diagnose.subjects import anatomy, isolation, training, wraps
from fitwright.verbs.diagnose.subjects.estimator import EstimatorSubject
from fitwright.verbs.diagnose.subjects.inputs import Inputs
from fitwright.verbs.diagnose.subjects.original import Original
from fitwright.verbs.diagnose.subjects.recipe import Makeable, RecipeSubject
from fitwright.verbs.search.problem import Problem, pose
from fitwright.verbs.search.request import Request

WORTH_ISOLATING = 4  # seconds; a worker takes over one to start


def for_an_estimator(given: Any, brief: Brief) -> Setup:
    estimator, budget = getattr(given, "best_estimator_", given), brief.budget
    is_isolated = anatomy.can_travel(estimator) and budget.seconds > WORTH_ISOLATING
    modules = training.__name__, "sklearn.pipeline", anatomy.spine(estimator)[-1][1].__module__
    starting = isolation.warm_up(*modules) if is_isolated else []

    request = replace(brief.request, task=_task(estimator), opens_files=False)
    request = request.using(None, brief.options)
    kinds = _unreadable_as_categories(brief.data, request) | request.options.kinds
    problem = _with_numbers_kept(
        pose(brief.data, None, request.deciding(kinds=kinds), budget.seconds)
    )
    test = WithTarget.if_pair(brief.test, problem.target.names)
    case, lesson = case_of(problem, read_test(test, problem))
    case = replace(case, table=replace(case.table, is_literal=True), keeps_copies_together=False)
    inputs = _inputs(estimator, problem, case, brief.data, test)

    spelling = "estimator" if estimator is given else "estimator.best_estimator_"
    template, spelling, imports = anatomy.clonable(estimator, spelling)
    run = isolation.in_a_process if is_isolated else isolation.OneAtATime()
    original = Original(template, inputs, spelling, imports, run)

    def as_given(rows: Rows) -> Matrix:
        answers = training.answers(estimator, inputs.take(rows), inputs.is_classifier)
        return inputs.reader(rows, answers, original.tilts_classes)(answers)

    case = replace(
        case, refusal=original.refusal, given=as_given if _is_fitted(estimator) else None
    )
    maker = _EstimatorMaker(
        inputs, _carried(problem.request, list(inputs.keys)), max(10, round(budget.seconds / 2))
    )
    withheld = tuple(name for name in case.table.columns if name not in inputs.keys)
    ours = RecipeSubject(case, lesson, maker, (), ignored=withheld)
    wait(starting, budget.left / 2)  # or starting would be taken for slow training
    suspect = Suspect(EstimatorSubject(original), ours.probe, ours.rivals(budget.seconds))
    return Setup(problem, case, suspect, list(_notes(given, estimator, inputs)))


def _inputs(estimator: Any, problem: Problem, case: Case, data: Any, test: Any) -> Inputs:
    request, names = problem.request, _input_names(estimator, problem)
    sources = [each.inputs if isinstance(each, WithTarget) else each for each in (data, test)]

    def on_all_rows() -> Inputs:
        with quiet():
            whole = pose(data, None, request.deciding(max_rows=2**62), math.inf)
        return Inputs.of(case_of(whole, None)[0], sources, names, bool(request.weight))

    inputs = Inputs.of(case, sources, names, bool(request.weight))
    return replace(inputs, whole=on_all_rows if request.options.max_rows else None)


def _notes(given: Any, estimator: Any, inputs: Inputs) -> Iterator[Finding]:
    if inputs.is_weighted and not anatomy.weight_argument(estimator):
        yield Finding(
            "weights", "This estimator takes no row weights, so only the scores use them."
        )
    results = getattr(given, "cv_results_", {})
    splits = [each for key, each in results.items() if re.fullmatch(r"split\d+_test_score", key)]
    scores = np.array([row for row in zip(*splits, strict=True) if np.isfinite(row).all()])
    if len(splits) > 1 and len(scores) > 1:
        case, what = inputs.case, "settings in the search"
        yield flattery(case, -scores, np.ones(len(splits)), len(case.train), what, "score")


def _carried(request: Request, names: list[str]) -> Options:
    """The options that a Fitwright estimator needs to read the same columns in the same way."""
    kinds = {name: kind for name, kind in request.options.kinds.items() if name in names}
    trust = [name for name in request.options.trust if name in names]
    return {name: value for name, value in (("kinds", kinds), ("trust", trust)) if value}


def _task(estimator: Any) -> str | None:
    with suppress(AttributeError):  # it has no tags
        if is_classifier(estimator) or is_regressor(estimator):
            return "classify" if is_classifier(estimator) else "regress"
    return "classify" if hasattr(estimator, "predict_proba") else None


def _is_fitted(estimator: Any) -> bool:
    with suppress(ValueError, TypeError, AttributeError):
        check_is_fitted(estimator)
        return True
    return False


def _unreadable_as_categories(data: Any, request: Request) -> dict[str, Kind]:
    """Text in a frame that is nearly all dates or numbers is still only text to the estimator."""
    source, kinds = open_source(data, request.reading), {}
    sheet = source.peek()
    for name, cells in zip(sheet.cells.schema.names, sheet.cells.columns, strict=True):
        if source.in_memory and is_text(cells) and name not in request.target:
            try:
                infer_column(sheet, name, None)
            except FitwrightError:
                kinds[name] = "category"
    return cast(dict[str, Kind], kinds)


def _with_numbers_kept(problem: Problem) -> Problem:
    """Fitwright would ignore a row counter, but the user's estimator may well learn from it."""
    cells = problem.train.sheet.cells
    counters = (c.name for c in problem.schema.columns if c.kind == "identifier")
    kinds = {name: "number" for name in counters if is_numeric(decoded(cells.column(name)))}
    return problem.recast(kinds) if kinds else problem


def _input_names(estimator: Any, problem: Problem) -> list[str]:
    """All columns but those with a role, unless the estimator shows that it wants otherwise."""
    request, sheet = problem.request, problem.train.sheet
    fitted_on = [str(name) for name in getattr(estimator, "feature_names_in_", ())]
    if fitted_on and all(map(sheet.find, fitted_on)):
        return [sheet.require(name) for name in fitted_on]
    roles = {request.group, request.order, request.weight} - anatomy.named_columns(estimator)
    return [column.name for column in problem.schema.columns if column.name not in roles]


@dataclass(frozen=True)
class _EstimatorMaker:
    """A Fitwright method in the form of an estimator, for the same inputs as the user's own."""

    inputs: Inputs
    options: Options
    seconds: int

    @property
    def _class(self) -> type:
        return FitwrightClassifier if self.inputs.is_classifier else FitwrightRegressor

    def _wraps(self, subject: Makeable) -> list[wraps.Wrap]:
        keys = [self.inputs.keys[name] for name in subject.ignored if name in self.inputs.keys]
        has_several = len(self.inputs.case.target.names) > 1
        return [wraps.EACH_TARGET] * has_several + [wraps.ignoring(keys)] * bool(keys)

    def code(self, subject: Makeable) -> str:
        method = in_python(choice_of(subject))
        options = f", options={self.options}" if self.options else ""
        start = f"fw.{self._class.__name__}(time={self.seconds}, method={method}{options})"
        return wraps.script(start, self._wraps(subject), imports=["import fitwright as fw"])

    def build(self, subject: Makeable) -> Any:
        estimator = self._class(
            time=self.seconds, method=choice_of(subject), options=self.options or None
        )
        return self.inputs.fitted(wraps.wrapped(estimator, self._wraps(subject)))
