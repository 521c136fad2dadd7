"""`diagnose`, for a Fitwright model or for the user's own estimator."""

import os
import sys
from dataclasses import replace
from typing import Any

from fitwright.api.arguments import (
    AnyModel,
    MetricLike,
    Options,
    budget_of,
    name,
    opened,
    with_target,
)
from fitwright.api.cases import Brief, Setup, affordable_rows, title_of
from fitwright.api.insiders import for_a_model
from fitwright.core import options as checked
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.core.extras import require_nets
from fitwright.core.progress import log
from fitwright.data.source import ReadOptions
from fitwright.model.findings import Diagnosis
from fitwright.model.locator import Locator
from fitwright.model.text_model import TextModel
from fitwright.training.options import Machine
from fitwright.verbs.diagnose.inquiry import DiagnoseOptions, Inquiry, ModuleOptions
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
    loss: Any = None,
    optimizer: Any = None,
    options: Options | None = None,
) -> Diagnosis:
    """Say why a model falls short, prove it by experiment, and try a remedy.

    Args:
        model: A Fitwright model or its path, a scikit-learn estimator, or a `torch.nn.Module`.
        data: Its training rows, in any form that `fit` takes; for a module, `(x, y)`, a
            `Dataset` or a `DataLoader`.
        target: As for `fit`. A Fitwright model knows its own, and its metric, group and so on.
        test: New rows to check for leakage and mismatch; labels are optional.
        time: The most seconds of wall-clock time to spend.
        metric: What a remedy must improve, beside log loss or squared error.
        group: A column whose rows must stay on one side of every split.
        order: A date or number column; validation rows always come later than training rows.
        weight: A column of row weights, for training and for scores.
        seed: Seeds the splits and samples.
        loss: For a module, `loss(output, y)`; cross-entropy or squared error unless given.
        optimizer: For a module, its optimizer, whose settings are copied; Adam unless given.
        options: Settings of the reader and of the diagnosis.

    Returns:
        A report with a `verdict`, its `findings`, and the `repaired` model.
    """
    budget, (data, target) = budget_of(time), with_target(data, target)
    budget = replace(budget, seconds=(1 - CLOSING_SHARE) * budget.seconds - 0.1)
    is_module = "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)
    if not is_module and (loss or optimizer):
        raise FitwrightError("loss and optimizer are only for a torch.nn.Module.")
    known = (ModuleOptions,) if is_module else (ReadOptions, Machine)
    checked.refuse_unknown(options := options or {}, DiagnoseOptions, *known)
    roles = name(group), name(order), name(weight)
    brief = Brief(
        data, test, Request(target, None, metric, *roles, (), int(seed or 0)), options, budget
    )
    own = opened(model) if isinstance(model, AnyModel | str | os.PathLike) else None
    if isinstance(own, Locator):
        raise FitwrightError("A detector cannot be diagnosed. `evaluate` draws its worst images.")
    if getattr(own and own.record, "compression", None):
        raise FitwrightError("A compressed model cannot be trained again. Diagnose its original.")
    if isinstance(own, TextModel):
        require_nets()
        from fitwright.api.sequences import diagnose_text_model

        return diagnose_text_model(own, brief)
    if own and own.record.network:
        require_nets()
        from fitwright.api.networks import diagnose_network

        return diagnose_network(own, model, brief)
    brief = replace(
        brief, options={**options, "folds": checked.build(DiagnoseOptions, options).folds}
    )
    if is_module:
        require_nets()
        from fitwright.api.modules import for_a_module

        setup = for_a_module(model, brief, loss, optimizer)
    elif own:
        setup = for_a_model(own, model, brief)
    else:
        setup = _for_an_estimator(model, brief)
    return _examined(setup, budget, is_module)


def _examined(setup: Setup, budget: Budget, is_module: bool) -> Diagnosis:
    problem, case, suspect, inquiry = setup.problem, setup.case, setup.suspect, Inquiry()
    inquiry.add(setup.notes)
    if case.splitter.times is not None:  # the latest fold is the most like the real fit
        case = replace(case, folds=case.folds[::-1])
    with laboratory(case, budget, is_module) as lab:
        lab.limit(affordable_rows(problem, budget.seconds))
        lab.pace(suspect.subject)
        log.info("%5.1f s  Looking for leaks.", budget.spent)
        if not case.table.traits:  # those of images are sought once the model is trained
            inquiry.ask_about_leaks(lab, suspect, shortlist(case))
        log.info("%5.1f s  Trying other settings and models.", budget.spent)
        conclusion = inquiry.ask_about_the_model(lab, suspect.without(inquiry.leaks))
    return Diagnosis.of(
        title_of(problem), conclusion, inquiry.repair[0].build if inquiry.repair else None
    )


def _for_an_estimator(model: Any, brief: Brief) -> Setup:
    if isinstance(model, type):
        raise FitwrightError(f"Cannot diagnose the class {model.__name__}. Give an instance of it.")
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise FitwrightError(
            f"Cannot diagnose a {type(model).__name__}. Give a Fitwright model, its path, an "
            "estimator with fit and predict methods, or a torch.nn.Module."
        )
    from fitwright.api.outsiders import for_an_estimator  # which imports scikit-learn

    return for_an_estimator(model, brief)
