"""Training a network on labels, on the course's first fold."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import nn

from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.core.options import changed
from fitwright.learners.course import Course, Taught, judged
from fitwright.learners.judging import Tally
from fitwright.learners.tables.run import Validation
from fitwright.learners.weights import seconds_to_store
from fitwright.training.batches import Batches
from fitwright.training.loop import Loop, Phase
from fitwright.training.losses import supervised
from fitwright.training.phases import pace_of, phase_of
from fitwright.training.stopping import Watcher

ROWS_BETWEEN_LOOKS = 6  # for each held-out row, so that looking takes a twentieth of the time
STEP_COST, WORTH_AUGMENTING = 3.2, 8  # in forward passes, and in epochs
LOOK_SHARE, FEWEST_LOOKED_AT = 0.08, 24  # of the time, for one look; and rows
ROWS_SCORED = 250  # of the training rows, for the diagnosis


@dataclass(frozen=True)
class Regimen:
    """How one method trains, where its options leave that open."""

    name: str
    options: Any  # at least those of `Labelled`
    course: Course
    rate: float  # for Adam
    batch_size: int
    epochs: float
    factor: Callable[[str], float] = lambda name: 1

    def phase(self, net: nn.Module) -> Phase:
        options, lesson = self.options, self.course.lesson
        usual = "cross-entropy" if not lesson.is_regression else lesson.objective
        name: Any = options.loss or usual
        if lesson.is_regression and name in ("cross-entropy", "hinge"):
            raise FitwrightError(f"The loss {name} is for classes, and the target is an amount.")
        loss = supervised(name, lesson.link, options.smoothing)
        return phase_of(net, loss, options, self.rate, self.factor)

    def batches(self, net: nn.Module) -> Batches:
        options, course = self.options, self.course
        changes = getattr(options, "augment", ()) or course.usual_changes
        size = options.batch_size or self.batch_size
        whole = size * options.accumulate * course.hardware.processes
        return replace(course.batches(net, changes, whole), piece=size)


def taught(net: nn.Module, regimen: Regimen, budget: Budget) -> Taught:
    course, options = regimen.course, regimen.options
    fold, each = course.folds[0], course.seconds_for_a_row(net.eval())
    key = f"{regimen.name} {sorted(changed(options).items())} {course.journal.count(regimen.name)}"
    most = int(min(max(LOOK_SHARE * budget.seconds / each, FEWEST_LOOKED_AT), len(fold.valid)))
    count = options.held_out or course.journal.decide(f"looks of {key}", lambda: most)
    valid = np.sort(course.order[np.isin(course.order, fold.valid)][:count])
    course = replace(course, folds=[replace(fold, valid=valid)])
    options = replace(options, held_out=count) if len(valid) < len(fold.valid) else options
    affordable = (
        budget.left * course.hardware.processes / (STEP_COST * each * len(course.folds[0].train))
    )
    is_short = min(affordable, options.epochs or math.inf) < WORTH_AUGMENTING
    if (
        course.usual_changes
        and not options.augment
        and course.journal.decide(f"is {key} short", lambda: is_short)
    ):
        regimen = replace(regimen, options=(options := replace(options, augment=("none",))))
    batches = regimen.batches(net)
    validation = Validation.of(course.lesson, course.folds, None)

    def look(notes: dict[str, Any]) -> tuple[float, bool]:
        predicted = course.hardware.agree(course.predict(net, valid))
        if not (np.abs(predicted) < 1e15).all():
            return np.nan, False
        tally = Tally(**notes.get("tally", {"parts": validation.parts}))
        is_best = tally.add(predicted, losses := judged(predicted, validation))
        notes["tally"] = vars(tally)
        if is_best or options.patience == 0:
            notes["predicted"] = predicted
        return float(losses.sum()), is_best

    closing = each * (len(valid) + min(len(valid), ROWS_SCORED)) + course.seconds_for_later(
        each, budget
    )
    closing += seconds_to_store(net)
    every = max(5, -(-ROWS_BETWEEN_LOOKS * len(valid) // batches.size))
    watcher = Watcher(regimen.name, key, net, look, every, options.patience, course.journal)
    pace = pace_of(options, batches, batches.steps_in(regimen.epochs))
    most = pace.steps
    with course.hardware.own_randomness(course.lesson.seed):
        loop = Loop([regimen.phase(net)], batches, pace, course.hardware)
        history = watcher.train(loop, Budget(max(budget.left - closing, budget.left / 2)))
    net.eval().zero_grad()
    if "predicted" not in history.notes:  # it diverged at once, and is as it started
        look(history.notes)
    predicted = history.notes["predicted"]
    return Taught(
        regimen.name,
        replace(options, steps=pace.steps, epochs=None),
        course,
        net,
        predicted,
        predicted if options.patience == 0 else history.notes["tally"]["unflattered"],
        lambda rows: course.predict(net, rows),
        each,
        history.curve(loop),
        history.ending,
        tuple(loop.notes()),
        history.is_interrupted,
        pace.steps < most or pace.is_hurried,
        rate=regimen.rate,
    )
