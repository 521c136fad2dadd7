"""`fit` with a network, for images, recordings and texts. Importing this imports PyTorch."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fitwright.api.cases import Brief, Inputs, case_of, read_test, title_of, unscored
from fitwright.api.fitting import fit
from fitwright.api.insiders import posed_again
from fitwright.api.makers import ModelMaker
from fitwright.api.network_watch import FEWEST_TESTED, Examination
from fitwright.api.watch import Watch, concluded, without_restatements
from fitwright.core.budget import Budget
from fitwright.core.progress import log, quiet
from fitwright.data.media.decoded import form_for
from fitwright.data.media.scenes import classes_of
from fitwright.data.reading import open_source
from fitwright.data.sampling import gather
from fitwright.data.schema import Features
from fitwright.data.source import Sheet
from fitwright.data.target import Classes
from fitwright.learners.course import Course
from fitwright.learners.media.course import MediaCourse
from fitwright.learners.tables.lesson import Lesson
from fitwright.learners.text.course import TextCourse
from fitwright.model.diagnosis import Conclusion, Finding
from fitwright.model.findings import Diagnosis
from fitwright.model.locator import Locator
from fitwright.model.model import Model
from fitwright.verbs import evaluate as evaluation
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.inquiry import Inquiry
from fitwright.verbs.diagnose.lone import shortlist
from fitwright.verbs.search import networks, text_networks
from fitwright.verbs.search.locating import locate
from fitwright.verbs.search.network_assembly import as_taught, assemble
from fitwright.verbs.search.problem import Problem
from fitwright.verbs.search.request import Request
from fitwright.verbs.search.search import Interrupted
from fitwright.verbs.search.tournament import Tournament, compete, course_of

DIAGNOSING_SHARE = {False: 0.02, True: 0.06}  # by whether the user named the method
CUT_SHORT = "To fit the time, the model was examined on less training than it had."
MOST_UNLABELLED = 50_000
MOST_TO_DIAGNOSE, TRAINING_AGAIN = 0.3, 0.4  # shares of the time


def closing_seconds(budget: Budget) -> float:
    """For the record, the file and the report."""
    return 0.8 + 0.01 * budget.seconds


def fit_network(problem: Problem, data: Any, valid: Any, test: Any, budget: Budget) -> Model:
    request, sheet = problem.request, read_test(test, problem)
    problem, case, lesson, inquiry = _without_leaks(problem, data, valid, sheet, budget)
    course = _course_of(problem, data, len(case.test))
    closing = closing_seconds(budget)
    diagnosing = (
        request.options.diagnose * DIAGNOSING_SHARE[bool(request.method_names)] * budget.seconds
    )
    training = replace(budget, seconds=budget.seconds - closing - diagnosing)
    contest = text_networks.without_networks(problem, training) if request.reads_text else None
    tournament = compete(request, course, training, (text_networks if contest else networks).choose)
    model, final = assemble(problem, tournament, contest)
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
        taught = [final, *(each for each in tournament.taught if each is not tournament.winner)]
        return examination.concluded(inquiry, taught, maker, Budget(max(allowed, 0.01)))

    model = concluded(model, diagnose, budget)
    course.journal.close()
    return model


def _without_leaks(
    problem: Problem, data: Any, valid: Any, test: Sheet | None, budget: Budget
) -> tuple[Problem, Case, Lesson, Inquiry]:
    """Texts have words, so a quick model can put a table's questions to them."""
    if problem.request.reads_text:
        watch = Watch.before_search(problem, data, valid, test, budget)
        return watch.problem, watch.blank.case, watch.blank.lesson, watch.inquiry
    inquiry, (case, lesson) = Inquiry(), case_of(problem, test)
    if (honest := without_restatements(problem, case, shortlist(case), inquiry)) is not problem:
        case, lesson = case_of(honest, test)
    return honest, case, lesson, inquiry


def _course_of(problem: Problem, data: Any, later_rows: int = 0) -> Course:
    if not problem.request.reads_text:
        return course_of(problem, MediaCourse, later_rows)
    target, labels = problem.target, list[str]()
    if isinstance(target, Classes) and len(target.names) == 1:
        labels = list(map(str, target.labels[0]))[:: -1 if target.positive == (0,) else 1]
    unlabelled = _unlabelled(problem, data) if "pet" in problem.request.method_names else None
    return replace(course_of(problem, TextCourse, later_rows), labels=labels, unlabelled=unlabelled)


def _unlabelled(problem: Problem, data: Any) -> Features | None:
    """The rows without a target, in random order."""
    request = problem.request
    sheet = gather(open_source(data, request.reading), MOST_UNLABELLED, request.seed).sheet
    rows = np.random.default_rng(request.seed).permutation(
        np.flatnonzero(~problem.target.read(sheet)[1])
    )
    return problem.schema.read(sheet.take(rows)) if len(rows) else None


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
    budget, (problem, data, sheet) = brief.budget, posed_again(model, brief)
    problem, case, lesson, inquiry = _without_leaks(problem, data, None, sheet, budget)
    course, step = _course_of(problem, data), model.recipe.steps[-1]
    if not (taught := as_taught(model, problem, course)):
        log.info("%5.1f s  Training it again on these rows.", budget.spent)
        taught = Tournament(course, budget).run(
            step.method, step.options, TRAINING_AGAIN * budget.left
        )
        if taught.is_cut_short:
            inquiry.add([Finding("sample", CUT_SHORT)])
    seconds = max(60, math.ceil(model.record.seconds))
    maker = ModelMaker(problem, data, None, given, model, quiet()(fit), seconds)
    examination = Examination(model, case, lesson, budget.within(0.3 * budget.left))
    log.info("%5.1f s  Trying other settings and models.", budget.spent)
    rivals = [] if "backbone" in step.options else ["probe"]
    if step.method == "probe":
        rivals = ["fine-tune" if course.kind == "text" else "layer-transfer"]
    conclusion = examination.concluded(inquiry, [taught], maker, budget, rivals)
    return Diagnosis.of(
        title_of(problem), conclusion, inquiry.repair[0].build if inquiry.repair else None
    )
