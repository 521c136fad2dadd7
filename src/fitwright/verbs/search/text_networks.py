"""The search for a table of texts: n-grams and table methods first, and then a network."""

from dataclasses import replace
from typing import Any

from fitwright.core.budget import Budget, workers
from fitwright.core.method import Choice
from fitwright.learners.catalogue import find
from fitwright.learners.options import Borrowed
from fitwright.learners.text.classifying import Frozen
from fitwright.learners.text.course import TextCourse
from fitwright.verbs.search.contest import Contest
from fitwright.verbs.search.problem import Problem
from fitwright.verbs.search.schedule import compare, explore
from fitwright.verbs.search.search import without_solver_warnings
from fitwright.verbs.search.tournament import FEWEST_TO_JUDGE, Tournament

NGRAMS_SHARE, TABLE_SHARE = 0.15, 0.25  # of the time
FEWEST_ROWS = 200  # that a probe must get through
PROBE_SHARE = 0.4  # the most, where fine-tuning is to follow
# In passes of the frozen network over all rows: what it takes for training to beat the probe.
# LoRA is not among them: on a CPU its steps are no faster than those of full fine-tuning.
PASSES = {"fine-tune": 9.0, "layer-transfer": 2.0}


def without_networks(problem: Problem, budget: Budget) -> Contest:
    request = problem.request
    names = [name for name in request.method_names if "table" in find(name).takes]
    share = len(names) / len(request.method_names) if request.method_names else TABLE_SHARE
    with workers() as pool, without_solver_warnings():
        shape = replace(problem.shape, seconds=share * problem.shape.seconds)
        contest = Contest(replace(problem, shape=shape), budget.within(share * budget.left), pool)
        try:
            _fill(contest, names, NGRAMS_SHARE * budget.left)
        except KeyboardInterrupt:
            if len(contest.runs) == 1:
                raise
            contest.interrupted.set()
        contest.close()
    return contest


def _fill(contest: Contest, names: list[str], seconds_for_ngrams: float) -> None:
    request, schema = contest.problem.request, contest.problem.schema
    if request.recipe:
        for step in (each for each in request.recipe.steps if each.method in names):
            contest.repeat(step)
    elif request.choices:
        compare(contest, [each for each in request.choices if each.name in names])
    else:
        contest.try_within(Choice("ngrams", {}), seconds_for_ngrams)
        if len(schema.inputs) > len(schema.passages):
            explore(contest, lambda runs: None)


def choose(tournament: Tournament, start: dict[str, Any]) -> None:
    course, budget, journal = tournament.course, tournament.budget, tournament.course.journal
    assert isinstance(course, TextCourse)
    each = Frozen.of(Borrowed(**start), course).seconds_for_a_row
    one_pass = each * len(course.order) / course.hardware.processes
    passes = journal.decide(
        "passes", lambda: (budget.left - course.seconds_for_later(each, budget)) / one_pass
    )
    if passes < 1 and passes * len(course.order) < FEWEST_ROWS and not start:
        tournament.notes.append("There was too little time for a network to read these texts.")
        return
    name = next((name for name, needed in PASSES.items() if passes > needed), None)
    if len(course.folds[0].valid) < FEWEST_TO_JUDGE or str(start.get("backbone")).endswith(".fw"):
        name = "fine-tune" if len(course.folds[0].valid) >= FEWEST_TO_JUDGE else None
    if name is None or passes * PROBE_SHARE > 1:
        tournament.run("probe", start, budget.left)
    if name:
        tournament.run(name, start, budget.left)
