"""`fit` with a network, for images, recordings and texts. Importing this imports PyTorch."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fitwright.api.cases import Brief, case_of, read_test, title_of, unscored
from fitwright.api.fitting import fit
from fitwright.api.insiders import posed_again
from fitwright.api.makers import ModelMaker
from fitwright.api.network_watch import Examination
from fitwright.api.watch import Watch, concluded, without_restatements
from fitwright.core.budget import Budget
from fitwright.core.progress import log, quiet
from fitwright.data.reading import open_source
from fitwright.data.sampling import gather
from fitwright.data.schema import Features
from fitwright.data.source import Sheet
from fitwright.data.target import Classes
from fitwright.learners.course import Course, Taught
from fitwright.learners.media.course import MediaCourse
from fitwright.learners.tables.lesson import Lesson
from fitwright.learners.text.course import TextCourse
from fitwright.model.diagnosis import Conclusion, Finding
from fitwright.model.findings import Diagnosis
from fitwright.model.model import Model
from fitwright.verbs import evaluate as evaluation
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.inquiry import Inquiry
from fitwright.verbs.diagnose.lone import shortlist
from fitwright.verbs.search import networks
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


class Stage(NamedTuple):
    """A problem without the columns that restate its target, and its diagnosis so far."""

    problem: Problem
    case: Case
    lesson: Lesson
    inquiry: Inquiry

    @staticmethod
    def of(problem: Problem, data: Any, test: Sheet | None, budget: Budget) -> "Stage":
        if problem.request.reads_text:  # a quick model can put a table's questions to words
            watch = Watch.before_search(problem, data, None, test, budget)
            return Stage(watch.problem, watch.blank.case, watch.blank.lesson, watch.inquiry)
        inquiry, (case, lesson) = Inquiry(), case_of(problem, test)
        if (honest := without_restatements(problem, case, shortlist(case), inquiry)) is not problem:
            case, lesson = case_of(honest, test)
        return Stage(honest, case, lesson, inquiry)


def training_budget(problem: Problem, budget: Budget, share: float = 1.0) -> Budget:
    """Without the time for closing, and that share of the time for the diagnosis."""
    request = problem.request
    diagnosing = request.options.diagnose * DIAGNOSING_SHARE[bool(request.method_names)] * share
    return replace(budget, seconds=(1 - diagnosing) * budget.seconds - closing_seconds(budget))


def fit_media(problem: Problem, data: Any, valid: Any, test: Any, budget: Budget) -> Model:
    stage = Stage.of(problem, data, sheet := read_test(test, problem), budget)
    course = course_for(stage.problem, data, len(stage.case.test))
    tournament = compete(problem.request, course, training_budget(problem, budget), networks.choose)
    found = assemble(stage.problem, tournament, None)
    assert found
    return finished(stage, tournament, found, sheet, data, valid, budget)


def finished(
    stage: Stage,
    tournament: Tournament,
    found: tuple[Model, Taught],
    test: Sheet | None,
    data: Any,
    valid: Any,
    budget: Budget,
) -> Model:
    """With its test scores and its diagnosis."""
    (model, final), problem, inquiry = found, stage.problem, stage.inquiry
    if tournament.is_interrupted:
        raise Interrupted(model)
    if tournament.course.hardware.rank:
        return model
    examination = Examination(
        model, stage.case, stage.lesson, training_budget(problem, budget, 0.5)
    )
    try:
        model = _with_test_scores(examination, test, problem.request)
    except KeyboardInterrupt:
        raise Interrupted(model) from None
    maker = ModelMaker(problem, data, valid, seconds=math.ceil(budget.seconds))

    def diagnose() -> Conclusion | None:
        if not problem.request.options.diagnose:
            return inquiry.concluded() if inquiry.answers else None
        allowed = min(budget.left - closing_seconds(budget), MOST_TO_DIAGNOSE * budget.seconds)
        taught = [final, *(each for each in tournament.taught if each is not tournament.winner)]
        return examination.concluded(inquiry, taught, maker, Budget(max(allowed, 0.01)))

    model = concluded(model, diagnose, budget)
    tournament.course.journal.close()
    return model


def course_for(problem: Problem, data: Any, later_rows: int = 0) -> Course:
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


def diagnose_network(model: Model, given: Any, brief: Brief) -> Diagnosis:
    budget, (problem, data, sheet) = brief.budget, posed_again(model, brief)
    problem, case, lesson, inquiry = Stage.of(problem, data, sheet, budget)
    course, step = course_for(problem, data), model.recipe.steps[-1]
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
