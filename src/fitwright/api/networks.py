"""`fit` for images and recordings. Importing this imports PyTorch."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fitwright.api.cases import Brief, Inputs, case_of, read_test, title_of, unscored
from fitwright.api.fitting import fit
from fitwright.api.insiders import posed_again
from fitwright.api.makers import ModelMaker
from fitwright.api.network_watch import FEWEST_TESTED, Examination
from fitwright.api.watch import concluded, without_restatements
from fitwright.core.budget import Budget
from fitwright.core.progress import log, quiet
from fitwright.data.media.decoded import form_for
from fitwright.data.media.scenes import classes_of
from fitwright.data.source import Sheet
from fitwright.learners.catalogue import find
from fitwright.learners.media.methods import SCRATCH
from fitwright.model.diagnosis import Conclusion, Finding
from fitwright.model.findings import Diagnosis
from fitwright.model.locator import Locator
from fitwright.model.model import Model
from fitwright.verbs import evaluate as evaluation
from fitwright.verbs.diagnose.inquiry import Inquiry
from fitwright.verbs.diagnose.lone import shortlist
from fitwright.verbs.search.locating import locate
from fitwright.verbs.search.network_assembly import as_taught, assemble
from fitwright.verbs.search.networks import Tournament, compete, course_of
from fitwright.verbs.search.problem import Problem
from fitwright.verbs.search.request import Request
from fitwright.verbs.search.search import Interrupted

DIAGNOSING_SHARE = {False: 0.02, True: 0.06}  # by whether the user named the method
_CUT_SHORT = "To fit the time, the model was examined on less training than it had."
MOST_TO_DIAGNOSE, TRAINING_AGAIN = 0.3, 0.4  # shares of the time


def closing_seconds(budget: Budget) -> float:
    """For the record, the file and the report."""
    return 0.8 + 0.01 * budget.seconds


def fit_network(problem: Problem, data: Any, valid: Any, test: Any, budget: Budget) -> Model:
    request, inquiry, sheet = problem.request, Inquiry(), read_test(test, problem)
    case, lesson = case_of(problem, sheet)
    if (honest := without_restatements(problem, case, shortlist(case), inquiry)) is not problem:
        problem, (case, lesson) = honest, case_of(honest, sheet)
    course = course_of(problem, len(case.test))
    closing = closing_seconds(budget)
    diagnosing = (
        request.options.diagnose * DIAGNOSING_SHARE[bool(request.method_names)] * budget.seconds
    )
    tournament = compete(
        request, course, replace(budget, seconds=budget.seconds - closing - diagnosing)
    )
    model = assemble(problem, tournament)
    if tournament.is_interrupted:
        raise Interrupted(model)
    if course.hardware.rank:
        return model
    examination = Examination(
        model, case, lesson, replace(budget, seconds=budget.seconds - closing - diagnosing / 2)
    )
    model = _with_test_scores(examination, sheet, request)
    maker = ModelMaker(problem, data, valid, seconds=math.ceil(budget.seconds))

    def diagnose() -> Conclusion | None:
        if not request.options.diagnose:
            return inquiry.concluded() if inquiry.answers else None
        allowed = min(budget.left - closing, MOST_TO_DIAGNOSE * budget.seconds)
        taught = sorted(tournament.taught, key=lambda each: each is not tournament.winner)
        return examination.concluded(inquiry, taught, maker, Budget(max(allowed, 0.01)))

    model = concluded(model, diagnose, budget)
    course.journal.close()
    return model


def _with_test_scores(examination: Examination, sheet: Sheet | None, request: Request) -> Model:
    model, case = examination.model, examination.case
    if sheet is None:
        return model
    assessment, notes = None, list(sheet.source.notes)
    if case.is_test_labelled:
        rows, predicted = examination.tested
        assessment = evaluation.assessed(
            model, [(predicted, case.y[rows], case.weight[rows])], request.metric
        )
        if len(rows) < len(case.test):
            notes.append(
                f"There was time to score {len(rows):,} of the test rows; `evaluate` scores all."
            )
    else:
        notes.append(unscored(sheet.source))
    notes = list(dict.fromkeys([*model.record.notes, *notes]))
    return replace(model, record=replace(model.record, test=assessment, notes=tuple(notes)))


def fit_detector(inputs: Inputs, request: Request, budget: Budget) -> Locator:
    test = inputs.test
    if test and set(classes_of(inputs.train)).isdisjoint(n for b in test.boxes for n in b.labels):
        test = None  # such as a part that is published without its boxes
    closing = closing_seconds(budget)
    if test:  # images that cannot be found must not cost a finished model
        form_for("image", test.shelf, test.keys[:20], 1, test.name)
    training = replace(budget, seconds=budget.seconds - closing)
    found = locate(inputs.train, inputs.valid, len(test.keys) if test else 0, request, training)
    model, assessment = found.model, None
    if found.is_interrupted:
        raise Interrupted(model)
    if test:
        most = (
            math.inf
            if request.recipe
            else max(training.left / found.seconds_for_a_row / 2, FEWEST_TESTED)
        )
        rows = np.random.default_rng(request.seed).permutation(len(test.keys))
        assessment, _ = evaluation.evaluate_boxes(model, test, rows[: int(min(most, len(rows)))])
    found.journal.close()
    return replace(model, record=replace(model.record, test=assessment, seconds=budget.spent))


def diagnose_network(model: Model, given: Any, brief: Brief) -> Diagnosis:
    budget, inquiry = brief.budget, Inquiry()
    problem, data, sheet = posed_again(model, brief)
    case, lesson = case_of(problem, sheet)
    course, (step,) = course_of(problem), model.recipe.steps
    if not (taught := as_taught(model, problem, course)):
        log.info("%5.1f s  Training it again on these rows.", budget.spent)
        taught = Tournament(course, budget).run(
            step.method, step.options, TRAINING_AGAIN * budget.left
        )
        if taught.is_cut_short:
            inquiry.add([Finding("sample", _CUT_SHORT)])
    seconds = max(60, math.ceil(model.record.seconds))
    maker = ModelMaker(problem, data, None, given, model, quiet()(fit), seconds)
    examination = Examination(model, case, lesson, budget.within(0.3 * budget.left))
    log.info("%5.1f s  Trying other settings and models.", budget.spent)
    rivals = ["probe"] if find(step.method).family == SCRATCH else []
    rivals += ["layer-transfer"] * (step.method == "probe")
    conclusion = examination.concluded(inquiry, [taught], maker, budget, rivals)
    return Diagnosis.of(
        title_of(problem), conclusion, inquiry.repair[0].build if inquiry.repair else None
    )
