"""The search from end to end."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fitwright.core.budget import Budget, workers
from fitwright.metrics.links import activate
from fitwright.verbs.search.assembly import Found, assemble
from fitwright.verbs.search.contest import Contest
from fitwright.verbs.search.problem import Problem
from fitwright.verbs.search.schedule import Advisor, compare, explore

SCORINGS = 10  # about how often the metric is bootstrapped at the end


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a fit. `model` is the best one found until then."""

    def __init__(self, model: Any) -> None:
        super().__init__("The best model so far is this exception's `model`.")
        self.model = model


def search(problem: Problem, budget: Budget, advise: Advisor) -> Found:
    request = problem.request
    with workers() as pool, without_solver_warnings():
        contest = Contest(
            problem, Budget(budget.seconds - _closing_seconds(problem), budget.started), pool
        )
        try:
            if request.recipe:
                for step in request.recipe.steps:
                    contest.repeat(step)
            elif request.choices:
                compare(contest, request.choices)
            else:
                explore(contest, advise)
        except KeyboardInterrupt:
            contest.interrupted.set()
    return outcome_of(contest, budget)


def outcome_of(contest: Contest, budget: Budget) -> Found:
    with workers() as contest.pool, without_solver_warnings():
        try:
            found = assemble(contest, budget)
        except KeyboardInterrupt:
            if contest.interrupted.is_set():  # a second Ctrl-C means now
                raise
            contest.interrupted.set()
            found = assemble(contest, budget)
    if contest.interrupted.is_set():
        raise Interrupted(found.model)
    return found


def _closing_seconds(problem: Problem) -> float:
    """Time to keep for blending, scoring, the file and the report."""
    truth, started = problem.validation.loss.truth, time.monotonic()
    guess = truth + np.random.default_rng(0).random(truth.shape, np.float32)
    if not problem.shape.is_regression:
        guess = activate(problem.target.link, guess)
    problem.bootstrap.score(problem.metric, problem.outcome(guess))
    scoring = min(SCORINGS * (time.monotonic() - started), problem.shape.seconds / 3)
    return 0.25 + 0.025 * problem.shape.seconds + 2e-7 * truth.size + scoring


@contextmanager
def without_solver_warnings() -> Iterator[None]:
    """A solver that stopped short shows in its held-out score, and the user can do nothing more."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module="sklearn")
        yield
