"""Setting up the diagnosis of a Fitwright model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fitwright.api.cases import Brief, Inputs, Setup, case_of, read_test
from fitwright.api.fitting import fit
from fitwright.api.makers import ModelMaker
from fitwright.core.arrays import Matrix, Rows
from fitwright.core.errors import FitwrightError, listing
from fitwright.core.progress import quiet
from fitwright.data.reading import WithTarget
from fitwright.data.schema import Features
from fitwright.data.source import Sheet
from fitwright.data.target import Quantity
from fitwright.metrics.scores import METRICS, metrics_for
from fitwright.model.model import Model
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.inquiry import Suspect
from fitwright.verbs.diagnose.subjects.recipe import RecipeSubject
from fitwright.verbs.search.problem import Problem, pose


def posed_again(model: Model, brief: Brief) -> tuple[Problem, Any, Sheet | None]:
    """The model's problem on the brief's data, with that data and the test rows."""
    data, asked = brief.data, brief.request
    recipe = model.recipe
    if recipe.metric not in METRICS:  # the user's function is not in the file
        recipe = replace(recipe, metric=metrics_for(recipe.task)[0].name)
    if isinstance(data, WithTarget):
        data = WithTarget(data.inputs, data.target, recipe.target)
    elif asked.target not in ((), recipe.target):
        raise FitwrightError(f"This model predicts {listing(recipe.target)}. Leave the target out.")
    asked = replace(asked, seed=asked.seed or recipe.seed, target=recipe.target)
    request = asked.using(recipe, {"max_rows": None, **brief.options})
    inputs = Inputs.of(data, None, brief.test, request)
    problem = pose(inputs.train, inputs.valid, request, brief.budget.seconds, is_timed=True)
    return problem, data, read_test(WithTarget.if_pair(inputs.test, recipe.target), problem)


def for_a_model(model: Model, given: Any, brief: Brief) -> Setup:
    problem, data, test = posed_again(model, brief)
    case, lesson = case_of(problem, test)
    case = replace(case, given=_as_given(model, case))
    maker = ModelMaker(problem, data, None, given, model, quiet()(fit))
    subject = RecipeSubject(case, lesson, maker, model.recipe.steps)
    suspect = Suspect(subject, subject.probe, subject.rivals(brief.budget.seconds), uses_probe=True)
    # Only the fit knew how many candidates it chose among.
    had_a_choice = sum(entry.method != "baseline" for entry in model.leaderboard[1:]) > 1
    earlier = model.record.conclusion.findings if model.record.conclusion and had_a_choice else ()
    return Setup(problem, case, suspect, [each for each in earlier if each.kind == "flattery"])


def _as_given(model: Model, case: Case) -> Callable[[Rows], Matrix] | None:
    """The stored model's predictions for the case's rows, if it has the case's classes."""
    target = case.target
    if not isinstance(target, Quantity) and vars(target) != vars(model.target):
        return None

    def predict(rows: Rows) -> Matrix:
        parts = [model.schema.read(sheet) for sheet in case.table.sheets_of(rows)]
        outputs = model.outputs(Features.join(parts))
        return target.encode(model.decode(outputs)) if isinstance(target, Quantity) else outputs

    return predict
