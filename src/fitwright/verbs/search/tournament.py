"""Training networks in turn, and judging them against each other."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from fitwright.core import options as checked
from fitwright.core.arrays import Array
from fitwright.core.budget import Budget
from fitwright.core.progress import log
from fitwright.learners.catalogue import find
from fitwright.learners.course import Course, Taught
from fitwright.training.hardware import Hardware
from fitwright.training.journal import Journal
from fitwright.verbs.search.problem import Problem
from fitwright.verbs.search.request import Request

C = TypeVar("C", bound=Course)
FEWEST_TO_JUDGE = 20  # held-out rows


@dataclass
class Tournament:
    course: Course
    budget: Budget
    taught: list[Taught] = field(default_factory=list)
    pilots: list[Taught] = field(default_factory=list)  # too small to be compared with the rest
    notes: list[str] = field(default_factory=list)
    is_interrupted: bool = False

    def run(self, name: str, options: dict[str, Any], seconds: float) -> Taught:
        method, turn = find(name), Budget(seconds)
        where = f" on {options['backbone']}" if options.get("backbone") else ""
        log.info("%5.1f s  Training %s%s.", self.budget.spent, name, where)
        taught: Taught = method.function(checked.build(method.options, options), self.course, turn)
        self.taught.append(taught := replace(taught, seconds=turn.spent))
        log.info("%5.1f s  %s: held-out loss %.4g", self.budget.spent, name, taught.losses.sum())
        if taught.is_interrupted:
            raise KeyboardInterrupt
        return taught

    @cached_property
    def winner(self) -> Taught:
        """A probe learns from every row, so a rival that held some out must beat it clearly."""
        best, *rivals = [each for each in self.taught if each not in self.pilots] or self.taught
        for rival in rivals:
            old, new = on_common_rows(best, rival)
            is_guarded = best.name == "probe" and rival.name != "probe"
            doubt = (
                np.std(old - new) / math.sqrt(len(old)) if len(old) >= FEWEST_TO_JUDGE else math.inf
            )
            best = rival if (old - new).mean() >= (doubt / 2 if is_guarded else 0) else best
        return best


def course_of(problem: Problem, kind: type[C], later_rows: int = 0) -> C:
    request, lesson, folds = problem.request, problem.plan.lesson, problem.plan.splits
    features = lesson.sample.features
    own = (
        features.media.sketches
        if features.media is not None
        else str([s.to_pylist() for s in features.strings]).encode()
    )
    evidence = own, features.numbers, features.codes, lesson.y, lesson.weight
    hardware, journal = equipment(request, *evidence, folds[0].valid)
    train = np.arange(len(problem.train))
    return kind(lesson, folds, train, hardware, journal, later_rows)


def equipment(request: Request, *evidence: Any) -> tuple[Hardware, Journal]:
    """A checkpoint counts only for the same request, and the same arrays of `evidence`."""
    machine = request.machine
    hardware = Hardware.of(machine.device, machine.precision).in_company()
    metric = getattr(request.metric, "__name__", request.metric)
    asked = (
        request.choices,
        request.recipe,
        request.start,
        request.seed,
        request.drop,
        request.text,
        metric,
    )
    digest = hashlib.sha256(repr(asked).encode())
    for array in evidence if machine.checkpoint else ():
        digest.update(array if isinstance(array, bytes) else np.ascontiguousarray(array).tobytes())
    log.info("Hardware: %s.", hardware)
    return hardware, Journal(hardware, machine.checkpoint, digest.hexdigest())


def compete(
    request: Request,
    course: Course,
    budget: Budget,
    choose: Callable[[Tournament, dict[str, Any]], None],
) -> Tournament:
    """`choose` takes over where the user has named no method."""
    tournament = Tournament(course, budget)
    choices = [each for each in request.choices if "table" not in find(each.name).takes]
    try:
        if request.recipe:
            tournament.run((step := request.recipe.steps[-1]).method, step.options, math.inf)
        for left, choice in zip(range(len(choices), 0, -1), choices, strict=True):
            tournament.run(choice.name, dict(choice.options), budget.left / left)
        if not request.method_names:
            choose(tournament, checked.changed(request.start))
    except KeyboardInterrupt:
        if not tournament.taught:
            raise
        tournament.is_interrupted = True
    return tournament


def on_common_rows(one: Taught, other: Taught) -> tuple[Array, ...]:
    _, *places = np.intersect1d(one.validation.rows, other.validation.rows, return_indices=True)
    losses = (
        each.losses[at] / each.validation.weight[at]
        for each, at in zip((one, other), places, strict=True)
    )
    return tuple(losses)
