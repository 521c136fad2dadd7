"""The search for images and recordings: which network to train, and on what share of the time."""

import hashlib
import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitwright.core import options as checked
from fitwright.core.arrays import Array
from fitwright.core.budget import Budget
from fitwright.core.progress import log
from fitwright.learners import backbones
from fitwright.learners.catalogue import find
from fitwright.learners.media import frozen, tuning
from fitwright.learners.media.course import Course, Taught
from fitwright.learners.media.options import Borrowed
from fitwright.learners.media.probing import PASSES
from fitwright.nets.checkpoints import UnreachableError
from fitwright.training.hardware import Hardware
from fitwright.training.journal import Journal
from fitwright.verbs.search.problem import Problem
from fitwright.verbs.search.request import Request

FROM_SCRATCH = {"image": "cnn", "audio": "vgg"}
# With so many small images, a network of their own may beat a pretrained one.
MANY, SMALL_PIXELS = 8000, 64 * 64
PILOT_SHARE, PILOT_HANDICAP = 0.05, 1.3  # a short training falls further short than a probe does
RACE_ROWS = 200
PILOT_ROWS = 600  # on which two backbones are compared
FEWEST_TO_JUDGE = 20  # held-out rows
NOTHING_LEFT = 0.03  # of the baseline's loss: not worth fine-tuning for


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
            old, new = _on_common_rows(best, rival)
            is_guarded = best.name == "probe" and rival.name != "probe"
            doubt = (
                np.std(old - new) / math.sqrt(len(old)) if len(old) >= FEWEST_TO_JUDGE else math.inf
            )
            best = rival if (old - new).mean() >= (doubt / 2 if is_guarded else 0) else best
        return best


def course_of(problem: Problem, later_rows: int = 0) -> Course:
    request, lesson, folds = problem.request, problem.plan.lesson, problem.plan.splits
    features = lesson.sample.features
    assert features.media is not None
    evidence = features.media.sketches, features.numbers, features.codes, lesson.y, lesson.weight
    hardware, journal = equipment(request, *evidence, folds[0].valid)
    train = np.arange(len(problem.train))
    if request.order:  # the latest fold is most like the real thing
        folds = folds[::-1]
    elif request.group:  # a trained network must not lose its largest group
        folds = sorted(folds, key=lambda fold: abs(math.log(len(fold.train) / len(fold.valid) / 5)))
    if lesson.link == "softmax" and not request.order:  # nor the only example of a class
        folds = sorted(folds, key=lambda fold: -len(np.unique(lesson.labels[fold.train])))
    return Course(lesson, folds, train, hardware, journal, later_rows)


def equipment(request: Request, *evidence: Any) -> tuple[Hardware, Journal]:
    """A checkpoint counts only for the same request, and the same arrays of `evidence`."""
    machine = request.machine
    hardware = Hardware.of(machine.device, machine.precision).in_company()
    metric = getattr(request.metric, "__name__", request.metric)
    asked = request.choices, request.recipe, request.start, request.seed, request.drop, metric
    digest = hashlib.sha256(repr(asked).encode())
    for array in evidence if machine.checkpoint else ():
        digest.update(np.ascontiguousarray(array).tobytes())
    log.info("Hardware: %s.", hardware)
    return hardware, Journal(hardware, machine.checkpoint, digest.hexdigest())


def compete(request: Request, course: Course, budget: Budget) -> Tournament:
    tournament = Tournament(course, budget)
    try:
        if request.recipe:
            for step in request.recipe.steps:
                tournament.run(step.method, step.options, math.inf)
        for left, choice in zip(range(len(request.choices), 0, -1), request.choices, strict=True):
            tournament.run(choice.name, dict(choice.options), budget.left / left)
        if not request.method_names:
            _choose(tournament, checked.changed(request.start))
    except KeyboardInterrupt:
        if not tournament.taught:
            raise
        tournament.is_interrupted = True
    return tournament


def _choose(tournament: Tournament, start: dict[str, Any]) -> None:
    course, budget, form = tournament.course, tournament.budget, tournament.course.media.form
    own, sized = FROM_SCRATCH[form.kind], {name: start[name] for name in start if name == "size"}
    try:
        frozen.backbone_for(start.get("backbone"), course, budget)  # chosen by the whole budget
    except UnreachableError:
        if "backbone" in start:
            raise
        tournament.notes.append(
            "No pretrained network could be fetched, so this one was trained from scratch. With a "
            "connection, or with --set backbone=FOLDER, few examples go much further."
        )
        tournament.run(own, sized, budget.left)
        return
    if len(course.train) >= MANY and np.prod(form.shape[:2]) <= SMALL_PIXELS:
        side = frozen.Frozen.smallest(Borrowed(**start), course, budget).side
        probe = tournament.run(
            "probe", start | {"size": side, "examples": RACE_ROWS}, budget.left / 3
        )
        # Each is scored on all its own held-out rows: those that they share are too few.
        borrowed, fresh = (
            probe.losses.sum(),
            tournament.run(own, sized, PILOT_SHARE * budget.left).losses.sum(),
        )
        tournament.pilots += tournament.taught
        if course.journal.decide("race", lambda: bool(fresh < PILOT_HANDICAP * borrowed)):
            tournament.run(own, sized, budget.left)
            return
    probe = _best_probe(tournament, start)
    is_judged = len(course.folds[0].valid) >= FEWEST_TO_JUDGE
    if (
        probe.is_cut_short
        or not is_judged
        or probe.losses.sum() < NOTHING_LEFT * probe.baseline_loss
    ):
        return
    if form.kind == "audio":  # the backbone knows speech, and these may be other sounds
        if course.journal.decide("has time", lambda: budget.left > probe.seconds + 5):
            tournament.run(own, {}, budget.left)
        return
    start = start | {"backbone": probe.options.backbone}
    if name := course.journal.decide("tuning", lambda: tuning.affordable(start, course, budget)):
        tournament.run(name, start, budget.left)


def _best_probe(tournament: Tournament, start: dict[str, Any]) -> Taught:
    """Two backbones are compared on a sample, each at the size that it could afford for all."""
    course, budget, journal = tournament.course, tournament.budget, tournament.course.journal
    rows, other = len(course.order), None
    if course.media.form.kind == "image" and "backbone" not in start:
        asked = rows, min(rows, PILOT_ROWS), budget.left, course.hardware
        other = journal.decide("second opinion", lambda: backbones.second_opinion(*asked))
    if other is None:
        return tournament.run("probe", start, budget.left)
    seconds, pilots = budget.left * rows / (rows + min(rows, PILOT_ROWS)), []
    for name in (None, other):
        with suppress(UnreachableError):
            options = Borrowed(start.get("size"), name)
            sized = frozen.Frozen.of(options, course, Budget(seconds), PASSES).settled(options)
            sample = checked.changed(sized) | {"examples": PILOT_ROWS}
            pilots.append(tournament.run("probe", sample, budget.left / 2))
    losses = [each.sum() for each in _on_common_rows(pilots[0], pilots[-1])]
    best = pilots[journal.decide("backbones", lambda: -int(losses[1] < losses[0]))]
    if len(best.course.order) == rows:
        return best
    chosen = {"backbone": best.options.backbone, "size": best.options.size}
    return tournament.run("probe", chosen, budget.left)


def _on_common_rows(one: Taught, other: Taught) -> tuple[Array, ...]:
    _, *places = np.intersect1d(one.validation.rows, other.validation.rows, return_indices=True)
    losses = (
        each.losses[at] / each.validation.weight[at]
        for each, at in zip((one, other), places, strict=True)
    )
    return tuple(losses)
