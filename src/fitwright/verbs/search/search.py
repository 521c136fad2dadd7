"""The search from end to end."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from fitwright.core.budget import Budget, workers
from fitwright.model.model import Model
from fitwright.verbs.search.assembly import assemble
from fitwright.verbs.search.problem import Problem
from fitwright.verbs.search.schedule import Search
from fitwright.verbs.search.undeclared import warnings_for


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a fit. `model` is the best one found until then."""

    def __init__(self, model: Model) -> None:
        super().__init__("The best model so far is this exception's `model`.")
        self.model = model


def search(problem: Problem, budget: Budget) -> Model:
    request, found = problem.request, []
    with workers() as pool, _without_solver_warnings():
        state = Search(
            problem, Budget(budget.seconds - _closing_seconds(problem), budget.started), pool
        )
        state.start_with_baseline()
        try:
            if len(problem.lesson) == len(problem.train):  # else the user's own split governs
                found = warnings_for(problem, pool, budget.within(0.08 * problem.shape.seconds))
            if request.recipe:
                state.follow(request.recipe.steps)
            elif request.choices:
                state.compare(request.choices)
            else:
                state.explore()
        except KeyboardInterrupt:
            state.interrupted.set()
        try:
            model = assemble(state, budget, found)
        except KeyboardInterrupt:
            if state.interrupted.is_set():  # a second Ctrl-C means now
                raise
            state.interrupted.set()
            model = assemble(state, budget, found)
    if state.interrupted.is_set():
        raise Interrupted(model)
    return model


def _closing_seconds(problem: Problem) -> float:
    """Time to keep for blending, scoring, the file and the report."""
    held_out_cells = problem.validation.loss.truth.size
    return 0.25 + 0.03 * problem.shape.seconds + 4e-7 * held_out_cells


@contextmanager
def _without_solver_warnings() -> Iterator[None]:
    """A solver that stopped short shows in its held-out score, and the user can do nothing more."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=UserWarning, module="sklearn")
        yield
