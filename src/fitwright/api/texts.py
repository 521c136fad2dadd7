"""`fit` for a table whose texts a network is to read. Importing this imports PyTorch."""

from dataclasses import replace
from typing import Any

from fitwright.api.cases import read_test
from fitwright.api.networks import Stage, course_for, finished, training_budget
from fitwright.api.tables import fit_table
from fitwright.api.watch import Watch
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.model.model import Model
from fitwright.verbs.search import text_networks
from fitwright.verbs.search.network_assembly import assemble
from fitwright.verbs.search.problem import Problem
from fitwright.verbs.search.tournament import compete


def fit_texts(problem: Problem, data: Any, valid: Any, test: Any, budget: Budget) -> Model:
    """Whatever becomes of the network, the table methods before it are not lost."""
    sheet = read_test(test, problem)
    watch = Watch.before_search(problem, data, valid, sheet, budget)
    problem, request = watch.problem, watch.problem.request
    if not problem.schema.passages:  # the texts gave the target away
        if request.method_names:
            raise FitwrightError("No text is left to read. To keep it, use --set trust=NAME.")
        return fit_table(watch, test, budget)
    stage = Stage(problem, watch.blank.case, watch.blank.lesson, watch.inquiry)
    course, training = (
        course_for(problem, data, len(stage.case.test)),
        training_budget(problem, budget),
    )
    contest, notes = text_networks.without_networks(problem, training), list[str]()
    try:
        if not contest.interrupted.is_set():
            tournament = compete(request, course, training, text_networks.choose)
            if found := tournament.taught and assemble(problem, tournament, contest):
                return finished(stage, tournament, found, sheet, data, valid, budget)
            notes = tournament.notes or [
                f"{each.title} added nothing." for each in tournament.taught
            ]
    except KeyboardInterrupt as interruption:
        if len(contest.runs) == 1 or hasattr(interruption, "model"):
            raise
        contest.interrupted.set()
    except FitwrightError as error:
        if request.method_names or request.start.backbone or request.start.size:
            raise
        notes = [f"This model does without a network. {error}"]
    contest.problem = replace(contest.problem, notes=(*problem.notes, *notes))
    model = fit_table(watch, test, budget, contest)
    course.journal.close()
    return model
