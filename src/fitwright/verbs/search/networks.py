"""The search for images and recordings: which network to train, and on what share of the time."""

from contextlib import suppress
from typing import Any

import numpy as np

from fitwright.core import options as checked
from fitwright.core.budget import Budget
from fitwright.learners import backbones
from fitwright.learners.course import Taught
from fitwright.learners.media import frozen, tuning
from fitwright.learners.media.course import MediaCourse
from fitwright.learners.options import Borrowed
from fitwright.learners.probing import PASSES
from fitwright.nets.checkpoints import UnreachableError
from fitwright.verbs.search.tournament import FEWEST_TO_JUDGE, Tournament, on_common_rows

FROM_SCRATCH = {"image": "cnn", "audio": "vgg"}
# With so many small images, a network of their own may beat a pretrained one.
MANY, SMALL_PIXELS = 8000, 64 * 64
PILOT_SHARE, PILOT_HANDICAP = 0.05, 1.3  # a short training falls further short than a probe does
RACE_ROWS = 200
PILOT_ROWS = 600  # on which two backbones are compared
NOTHING_LEFT = 0.03  # of the baseline's loss: not worth fine-tuning for


def choose(tournament: Tournament, start: dict[str, Any]) -> None:
    course, budget = tournament.course, tournament.budget
    assert isinstance(course, MediaCourse)
    form = course.media.form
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
    probe = _best_probe(tournament, course, start)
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


def _best_probe(tournament: Tournament, course: MediaCourse, start: dict[str, Any]) -> Taught:
    """Two backbones are compared on a sample, each at the size that it could afford for all."""
    budget, journal = tournament.budget, course.journal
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
    losses = [each.sum() for each in on_common_rows(pilots[0], pilots[-1])]
    best = pilots[journal.decide("backbones", lambda: -int(losses[1] < losses[0]))]
    if len(best.course.order) == rows:
        return best
    tournament.pilots += pilots
    chosen = {"backbone": best.options.backbone, "size": best.options.size}
    return tournament.run("probe", chosen, budget.left)
