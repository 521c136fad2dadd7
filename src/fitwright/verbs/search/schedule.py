"""Who gets the next turn: a new candidate, or a paused one that is still helping the blend."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from fitwright.core.method import Choice
from fitwright.learners.tables.run import Run
from fitwright.verbs.search import portfolio
from fitwright.verbs.search.contest import Contest

# Looks at the opening candidates, and may name the one to try next.
Advisor: TypeAlias = Callable[[Sequence[Run]], Choice | None]

OPENING = 4  # candidates that get a turn before any gets a second
FIRST_TURN, LATER_TURN = 0.12, 0.06  # shares of the whole budget
WORTHWHILE = 3e-4  # the relative fall in the blend's loss that justifies a turn
FIRST_NOVELTY = 0.06  # what new candidates are at first expected to gain over a whole budget
SLOWING = 0.5  # a run's next gains against its latest
FRUITLESS_TRIES = 4  # in a row end the search; a long budget allows a few more
SAFE_CELLS = 3_000_000  # below this, the portfolio's first rounds are too quick to need timing


def compare(contest: Contest, choices: Sequence[Choice]) -> None:
    """Give each of the user's methods an even share of the time, then share what is over."""
    budget = contest.budget
    for place, choice in enumerate(choices):
        turn = budget.within(budget.left / (len(choices) - place))
        contest.extend(contest.begin(choice, turn.left / 2), turn)
    while contest.has_time and (paused := contest.paused):
        contest.extend(paused[0], budget.within(budget.left / len(paused)))


def explore(contest: Contest, advise: Advisor) -> None:
    budget, seconds = contest.budget, contest.problem.shape.seconds
    untried = portfolio.candidates(contest.problem.shape)
    if len((schema := contest.problem.schema).passages) == len(schema.inputs):
        untried.insert(0, Choice("ngrams", {}))
    _try(contest, untried.pop(0))  # however short the budget: a baseline alone is no model
    for _ in range(OPENING - 1):
        if contest.has_time:
            _try(contest, untried.pop(0))
    has_a_turn = contest.has_time and budget.left > 2 * FIRST_TURN * seconds
    if has_a_turn and (advice := advise(contest.runs[1:])):
        _try(contest, advice)
    # Gains are relative falls in the blend's loss, for each second spent.
    novelty, tries_left = FIRST_NOVELTY / seconds, (patience := FRUITLESS_TRIES + seconds // 20)
    while contest.has_time:
        promises = {run: _promise(contest, run) for run in contest.paused}
        best = max(promises, key=promises.__getitem__, default=None)
        can_start = untried and tries_left and budget.left > LATER_TURN * seconds
        if best and promises[best] > (novelty if can_start else WORTHWHILE / FIRST_TURN / seconds):
            contest.extend(best, budget.within(LATER_TURN * seconds))
        elif can_start:
            before, started = contest.loss, budget.spent
            _try(contest, untried.pop(_next_place(contest, untried)))
            gain = max(1 - contest.loss / before, 0) if before else 0
            novelty += (gain / (budget.spent - started + 1e-3) - novelty) / 3
            tries_left = patience if gain > WORTHWHILE else tries_left - 1
        else:
            return


def _try(contest: Contest, choice: Choice) -> None:
    shape, budget = contest.problem.shape, contest.budget
    is_safe = shape.rows * (shape.width + shape.outputs) < SAFE_CELLS and choice.name != "ngrams"
    contest.try_within(choice, None if is_safe else budget.left / 4, FIRST_TURN * shape.seconds)


def _next_place(contest: Contest, untried: list[Choice]) -> int:
    """The earliest candidate, after favouring the methods that the blend relies on."""

    def delay(place: int) -> float:
        tried = [run for run in contest.runs if run.method.name == untried[place].name]
        reliance = sum(contest.shares.get(run, 0) for run in tried) if tried else 0.3
        return (1 + place) / (0.1 + reliance)

    return min(range(len(untried)), key=delay)


def _promise(contest: Contest, run: Run) -> float:
    """Its own recent gain, times its share of the blend or, if catching up, a likely share."""
    seconds, losses = np.array(run.history).T
    drop = np.interp(0.7 * seconds[-1], seconds, losses) - losses[-1]
    behind = losses[-1] - min(other.best.loss for other in contest.runs)
    share = max(contest.shares.get(run, 0), 0.15 if 3 * drop > behind else 0.01)
    return float(SLOWING * share * drop / (0.3 * seconds[-1]) / (contest.loss + 1e-12))
