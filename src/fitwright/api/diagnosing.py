"""`diagnose`, for a Fitwright model or for the user's own estimator."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from fitwright.api.arguments import MetricLike, Options, budget_of, name, opened, with_target
from fitwright.api.cases import affordable_rows, case_of, read_test
from fitwright.api.fitting import fit
from fitwright.api.makers import ModelMaker
from fitwright.core import options as checked
from fitwright.core.arrays import Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.core.progress import log, quiet
from fitwright.data.reading import WithTarget
from fitwright.data.schema import Features
from fitwright.data.source import ReadOptions
from fitwright.data.target import Quantity
from fitwright.metrics.scores import METRICS
from fitwright.model.findings import Diagnosis
from fitwright.model.model import Model
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.inquiry import DiagnoseOptions, Inquiry, Suspect
from fitwright.verbs.diagnose.lab import laboratory
from fitwright.verbs.diagnose.lone import shortlist
from fitwright.verbs.diagnose.subjects.recipe import RecipeSubject
from fitwright.verbs.search.problem import Problem, pose
from fitwright.verbs.search.request import Request

CLOSING_SHARE = 0.04  # of the budget, for a fit that ends late and for the report


def diagnose(
    model: Any,
    data: Any,
    target: Any = None,
    *,
    test: Any = None,
    time: float | Budget = 60,
    metric: MetricLike | None = None,
    group: str | None = None,
    order: str | None = None,
    weight: str | None = None,
    seed: int | None = None,
    options: Options | None = None,
) -> Diagnosis:
    """Say why a model falls short, prove it by experiment, and try a remedy.

    Args:
        model: A Fitwright model or its path, or a scikit-learn estimator, fitted or not.
        data: Its training rows, in any form that `fit` takes.
        target: As for `fit`. A Fitwright model knows its own, and its metric, group and so on.
        test: New rows to check for leakage and mismatch; labels are optional.
        time: The most seconds of wall-clock time to spend.
        metric: What a remedy must improve, beside log loss or squared error.
        group: A column whose rows must stay on one side of every split.
        order: A date or number column; validation rows always come later than training rows.
        weight: A column of row weights, for training and for scores.
        seed: Seeds the splits and samples.
        options: Settings of the reader and of the diagnosis.

    Returns:
        A report with a `verdict`, its `findings`, and the `repaired` model.
    """
    budget, (data, target) = budget_of(time), with_target(data, target)
    budget = replace(budget, seconds=(1 - CLOSING_SHARE) * budget.seconds - 0.1)
    checked.refuse_unknown(options := options or {}, DiagnoseOptions, ReadOptions)
    options = {**options, "folds": checked.build(DiagnoseOptions, options).folds}
    request = Request(
        target, None, metric, name(group), name(order), name(weight), (), int(seed or 0)
    )
    inquiry = Inquiry()
    if isinstance(model, Model | str | os.PathLike):
        problem, case, suspect = _for_a_model(model, data, test, request, options, budget, inquiry)
    elif hasattr(model, "fit") and hasattr(model, "predict") and not isinstance(model, type):
        from fitwright.api.outsiders import for_an_estimator

        problem, case, suspect = for_an_estimator(
            model, data, test, request, options, budget, inquiry
        )
    else:
        what = (
            f"the class {model.__name__}"
            if isinstance(model, type)
            else f"a {type(model).__name__}"
        )
        raise FitwrightError(
            f"Cannot diagnose {what}. Give a Fitwright model, its path, or an estimator object "
            "with fit and predict methods."
        )
    if case.splitter.times is not None:  # the latest fold is the most like the real fit
        case = replace(case, folds=case.folds[::-1])
    with laboratory(case, budget) as lab:
        lones = shortlist(case)
        lab.limit(affordable_rows(problem, budget.seconds))
        lab.pace(suspect.subject)
        log.info("%5.1f s  Looking for leaks.", budget.spent)
        inquiry.ask_about_leaks(lab, suspect, lones)
        log.info("%5.1f s  Trying other settings and models.", budget.spent)
        conclusion = inquiry.ask_about_the_model(lab, suspect.without(inquiry.leaks))
    repair = inquiry.repair
    title = f"Diagnosis of {', '.join(problem.target.names)}, on {problem.train.sheet.source.name}"
    return Diagnosis.of(title, conclusion, repair[0].build if repair else None)


def _for_a_model(
    given: Any,
    data: Any,
    test: Any,
    asked: Request,
    options: Options,
    budget: Budget,
    inquiry: Inquiry,
) -> tuple[Problem, Case, Suspect]:
    model = opened(given)
    recipe = model.recipe
    if asked.metric is None and recipe.metric not in METRICS:  # the function is not in the file
        recipe = replace(recipe, metric="log_loss" if recipe.task == "classify" else "rmse")
    if isinstance(data, WithTarget):
        data = WithTarget(data.inputs, data.target, recipe.target)
    elif asked.target not in ((), recipe.target):
        raise FitwrightError(
            f"This model predicts {', '.join(recipe.target)}. Leave the target out."
        )
    request = replace(asked, seed=asked.seed or recipe.seed, target=recipe.target).using(
        recipe, {"max_rows": None, **options}
    )
    problem = pose(data, None, request, budget.seconds, is_timed=True)
    case, lesson = case_of(problem, read_test(WithTarget.if_pair(test, recipe.target), problem))
    case = replace(case, given=_as_given(model, case))
    maker = ModelMaker(problem, data, None, given, model, quiet()(fit))
    subject = RecipeSubject(case, lesson, maker, recipe.steps)
    if model.record.conclusion:  # only the fit knew how many candidates it chose among
        inquiry.add(f for f in model.record.conclusion.findings if f.kind == "flattery")
    return (
        problem,
        case,
        Suspect(subject, subject.probe, subject.rivals(budget.seconds), uses_probe=True),
    )


def _as_given(model: Model, case: Case) -> Any:
    """The stored model's predictions for the case's rows, if it has the case's classes."""
    if not isinstance(case.target, Quantity) and vars(case.target) != vars(model.target):
        return None

    def predict(rows: Rows) -> Matrix:
        features = Features.join([model.schema.read(sheet) for sheet in case.table.sheets_of(rows)])
        outputs = model.outputs(features)
        if isinstance(case.target, Quantity):
            return case.target.encode(np.asarray(model.decode(outputs)))
        return outputs

    return predict
