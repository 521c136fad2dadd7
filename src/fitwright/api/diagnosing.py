"""`diagnose`, for a Fitwright model or for the user's own estimator."""

import os
from dataclasses import replace
from typing import Any

from fitwright.api.arguments import MetricLike, Options, budget_of, name, with_target
from fitwright.api.cases import Brief, Setup, affordable_rows
from fitwright.api.insiders import for_a_model
from fitwright.core import options as checked
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.core.progress import log
from fitwright.data.source import ReadOptions
from fitwright.model.findings import Diagnosis
from fitwright.model.model import Model
from fitwright.verbs.diagnose.inquiry import DiagnoseOptions, Inquiry
from fitwright.verbs.diagnose.lab import laboratory
from fitwright.verbs.diagnose.lone import shortlist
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
    roles = name(group), name(order), name(weight)
    request = Request(target, None, metric, *roles, (), int(seed or 0))
    setup = _set_up(model, Brief(data, test, request, options, budget))
    problem, case, suspect, inquiry = setup.problem, setup.case, setup.suspect, Inquiry()
    inquiry.add(setup.notes)
    if case.splitter.times is not None:  # the latest fold is the most like the real fit
        case = replace(case, folds=case.folds[::-1])
    with laboratory(case, budget) as lab:
        lab.limit(affordable_rows(problem, budget.seconds))
        lab.pace(suspect.subject)
        log.info("%5.1f s  Looking for leaks.", budget.spent)
        inquiry.ask_about_leaks(lab, suspect, shortlist(case))
        log.info("%5.1f s  Trying other settings and models.", budget.spent)
        conclusion = inquiry.ask_about_the_model(lab, suspect.without(inquiry.leaks))
    title = f"Diagnosis of {', '.join(problem.target.names)}, on {problem.train.sheet.source.name}"
    return Diagnosis.of(title, conclusion, inquiry.repair[0].build if inquiry.repair else None)


def _set_up(model: Any, brief: Brief) -> Setup:
    if isinstance(model, Model | str | os.PathLike):
        return for_a_model(model, brief)
    if isinstance(model, type):
        raise FitwrightError(f"Cannot diagnose the class {model.__name__}. Give an instance of it.")
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise FitwrightError(
            f"Cannot diagnose a {type(model).__name__}. Give a Fitwright model, its path, or an "
            "estimator with fit and predict methods."
        )
    from fitwright.api.outsiders import for_an_estimator  # which imports scikit-learn

    return for_an_estimator(model, brief)
