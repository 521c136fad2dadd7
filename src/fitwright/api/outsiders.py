"""Setting up the diagnosis of an estimator that the user brings."""

import math
import re
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from fitwright.api.arguments import Options
from fitwright.api.cases import case_of, read_test
from fitwright.api.estimators import FitwrightClassifier, FitwrightRegressor
from fitwright.api.makers import choice_of, in_python
from fitwright.core.arrays import Matrix, Rows
from fitwright.core.budget import Budget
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
from fitwright.verbs.diagnose.inquiry import Inquiry, Suspect
from fitwright.verbs.diagnose.subjects import anatomy, isolation, training, wraps
from fitwright.verbs.diagnose.subjects.estimator import EstimatorSubject
from fitwright.verbs.diagnose.subjects.inputs import Inputs
from fitwright.verbs.diagnose.subjects.original import Original
from fitwright.verbs.diagnose.subjects.recipe import RecipeSubject
from fitwright.verbs.search.problem import Problem, pose
from fitwright.verbs.search.request import Request

WORTH_ISOLATING = 4  # seconds; a worker takes over one to start


def for_an_estimator(
    given: Any,
    data: Any,
    test: Any,
    asked: Request,
    options: Options,
    budget: Budget,
    inquiry: Inquiry,
) -> tuple[Problem, Case, Suspect]:
    estimator = getattr(given, "best_estimator_", given)
    is_isolated = anatomy.can_travel(estimator) and budget.seconds > WORTH_ISOLATING
    core_module = type(anatomy.spine(estimator)[-1][1]).__module__
    starting = (
        isolation.warm_up(training.__name__, "sklearn.pipeline", core_module) if is_isolated else []
    )
    request = replace(asked, task=_task(estimator)).using(None, options)
    kinds = _unreadable_as_categories(data, request) | request.options.kinds
    request = request.deciding(kinds=kinds)
    problem = _with_numbers_kept(pose(data, None, request, budget.seconds))
    test = WithTarget.if_pair(test, problem.target.names)
    case, lesson = case_of(problem, read_test(test, problem))
    case = replace(case, table=replace(case.table, is_literal=True))
    names, is_weighted = _input_names(estimator, problem), bool(request.weight)
    inputs = Inputs.of(
        case, [_inputs_of(each) for each in (data, test) if each is not None], names, is_weighted
    )

    def on_all_rows() -> Inputs:
        with quiet():
            whole = pose(data, None, request.deciding(max_rows=2**62), math.inf)
        return Inputs.of(case_of(whole, None)[0], [_inputs_of(data)], names, is_weighted)

    def as_given(rows: Rows) -> Matrix:
        answers = training.answers(estimator, inputs.take(rows), inputs.is_classifier)
        return inputs.reader(rows, answers, original.tilts_classes)(answers)

    inputs = replace(inputs, whole=on_all_rows if problem.request.options.max_rows else None)
    name = "estimator" if estimator is given else "estimator.best_estimator_"
    template, name, imports = anatomy.clonable(estimator, name)
    run = isolation.in_a_process if is_isolated else isolation.OneAtATime()
    original = Original(template, inputs, name, imports, run)
    case = replace(
        case,
        keeps_copies_together=False,
        refusal=original.refusal,
        given=as_given if _is_fitted(estimator) else None,
    )
    ours = RecipeSubject(
        case,
        lesson,
        _EstimatorMaker(inputs, _carried(request, names)),
        (),
    )
    withheld = [name for name in case.table.columns if name not in names]
    if is_weighted and not anatomy.weight_argument(estimator):
        inquiry.add(
            [
                Finding(
                    "weights",
                    "This estimator takes no row weights, so they count only in the scores.",
                )
            ]
        )
    if hasattr(given, "cv_results_") and (found := _flattery_of_search(case, given.cv_results_)):
        inquiry.add([found])
    wait(starting, budget.left / 2)  # or starting would be taken for slow training
    rivals = ours.rivals(budget.seconds).without(withheld)
    return problem, case, Suspect(EstimatorSubject(original), ours.probe.without(withheld), rivals)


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
    if len(fitted_on := getattr(estimator, "feature_names_in_", ())) and all(
        sheet.find(str(n)) for n in fitted_on
    ):
        return [sheet.require(str(name)) for name in fitted_on]
    roles = {request.group, request.order, request.weight} - anatomy.named_columns(estimator)
    return [column.name for column in problem.schema.columns if column.name not in roles]


def _inputs_of(data: Any) -> Any:
    return data.inputs if isinstance(data, WithTarget) else data


def _flattery_of_search(case: Case, results: dict[str, Any]) -> Finding | None:
    scores = np.array(
        [values for key, values in results.items() if re.fullmatch(r"split\d+_test_score", key)]
    ).T
    if scores.ndim < 2 or min((scores := scores[np.isfinite(scores).all(axis=1)]).shape) < 2:
        return None
    return flattery(
        case, -scores, np.ones(scores.shape[1]), len(case.train), "settings in the search", "score"
    )


@dataclass(frozen=True)
class _EstimatorMaker:
    """A Fitwright method in the form of an estimator, for the same inputs as the user's own."""

    inputs: Inputs
    options: Options

    @property
    def _class(self) -> type:
        return FitwrightClassifier if self.inputs.is_classifier else FitwrightRegressor

    def _wraps(self, subject: RecipeSubject) -> list[wraps.Wrap]:
        keys = [self.inputs.keys[name] for name in subject.ignored if name in self.inputs.keys]
        has_several = len(self.inputs.case.target.names) > 1
        return [wraps.EACH_TARGET] * has_several + [wraps.ignoring(keys)] * bool(keys)

    def code(self, subject: RecipeSubject) -> str:
        method = in_python(choice_of(subject))
        options = f", options={self.options}" if self.options else ""
        start = f"fw.{self._class.__name__}(method={method}{options})"
        return wraps.script(start, self._wraps(subject), imports=["import fitwright as fw"])

    def build(self, subject: RecipeSubject) -> Any:
        estimator = self._class(method=choice_of(subject), options=self.options or None)
        return self.inputs.fitted(wraps.wrapped(estimator, self._wraps(subject)))
