"""The search for a detector."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitwright.core import options as checked
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError, listing
from fitwright.core.method import Choice
from fitwright.core.progress import log
from fitwright.data.limits import FEWEST_ROWS
from fitwright.data.media import likeness
from fitwright.data.media.collection import Collection
from fitwright.data.media.decoded import form_for
from fitwright.data.media.images import Frame
from fitwright.data.media.scenes import Scenes, classes_of, read_scenes
from fitwright.data.splits import Splitter
from fitwright.learners.catalogue import find
from fitwright.learners.objects.teaching import Practice, Trained
from fitwright.model.locator import METRIC, BoxAssessment, Locator, LocatorRecord
from fitwright.model.mistakes import drawn_scenes
from fitwright.model.record import Recipe, Step
from fitwright.training.journal import Journal
from fitwright.verbs.search.assembly import INTERRUPTED
from fitwright.verbs.search.request import Request
from fitwright.verbs.search.sizing import affordable_items
from fitwright.verbs.search.tournament import equipment

SIDE = 384  # of the images, unless set
HELD_OUT, MOST_HELD_OUT = 0.15, 500
CLOSING_SHARE = 0.02


@dataclass(frozen=True)
class Located:
    model: Locator
    journal: Journal
    seconds_for_a_row: float
    is_interrupted: bool


def locate(
    data: Collection, valid: Collection | None, later_rows: int, request: Request, budget: Budget
) -> Located:
    choices, classes = _choices(request), classes_of(data)
    log.info("Task: locate %s.", listing(classes))
    side = max(choice.options.get("size") or SIDE for choice in choices)
    frame = form_for("image", data.shelf, data.keys, side, data.name)
    assert isinstance(frame, Frame)
    seconds = math.inf if request.recipe else budget.seconds
    most = request.options.max_rows or affordable_items(data.shelf, data.keys, side, seconds)
    train = _read(data, most, frame, classes, request.seed)
    if valid is None:
        train, held = _split(train, request.seed)
    else:
        held = _read(valid, min(MOST_HELD_OUT, most // 2), frame, classes, request.seed)
    corners = np.vstack([boxes.corners for boxes in train.boxes])
    labels = np.array(classes)[np.concatenate([boxes.labels for boxes in train.boxes])]
    hardware, journal = equipment(
        request, train.media.sketches, held.media.sketches, corners, labels
    )
    practice = Practice(train, held, len(classes), request.seed, hardware, journal, later_rows)
    results = _trained(choices, practice, replace(budget, seconds=(1 - CLOSING_SHARE) * seconds))

    best, *others = _ranked(results, len(classes))
    is_interrupted, is_sampled = results[-1].is_interrupted, most < len(data.keys)
    notes = [*dict.fromkeys(train.notes + held.notes), *best.notes]
    notes += [f"{each.name} scored {each.matches(len(classes)).mean():.3f}." for each in others]
    if is_sampled:
        notes.append(
            f"Learned from a random {most:,} of {len(data.keys):,} images, to fit the time."
        )
    if is_interrupted:
        notes.append(INTERRUPTED)
    threshold, settings = best.matches(len(classes)).best_threshold(), checked.changed(best.options)
    options = {"max_rows": most} if is_sampled else {}
    steps = (Step(best.name, settings, settings["steps"], None, 1.0),)
    record = LocatorRecord(
        data.name,
        len(train),
        budget.spent,
        f"{len(best.valid):,} images " + (f"of {valid.name}" if valid else "that were held out"),
        BoxAssessment.of(best.found, best.valid.boxes, len(classes), threshold),
        None,
        best.record,
        Recipe((), "locate", METRIC, None, None, None, request.seed, {}, options, steps),
        tuple(notes),
    )
    gallery = drawn_scenes(best.valid, best.found, classes, threshold)
    model = Locator(frame, classes, best.detector, threshold, record, gallery)
    return Located(model, journal, best.seconds_for_a_row, is_interrupted)


def _read(data: Collection, most: int, frame: Frame, classes: tuple[str, ...], seed: int) -> Scenes:
    rows = np.random.default_rng(seed).permutation(len(data.keys))[:most]
    scenes = read_scenes(data, rows, frame, classes)
    for note in scenes.notes:
        log.warning("%s", note)
    return scenes


def _trained(choices: list[Choice], practice: Practice, budget: Budget) -> list[Trained]:
    results: list[Trained] = []
    for choice in choices:
        method, turn = find(choice.name), Budget(budget.left / (len(choices) - len(results)))
        log.info("%5.1f s  Training %s.", budget.spent, choice.name)
        results.append(
            method.function(checked.build(method.options, choice.options), practice, turn)
        )
        if results[-1].is_interrupted:
            break
    return results


def _ranked(results: list[Trained], classes: int) -> list[Trained]:
    """On the held-out images that all of them had time for."""
    common = min(len(each.valid) for each in results)
    return sorted(results, key=lambda each: -each.matches(classes, common).mean())


def _choices(request: Request) -> list[Choice]:
    for name in request.method_names:
        find(name).require("locate")
    given = {"target": request.target, "group": request.group, "order": request.order}
    given |= {"weight": request.weight, "drop": request.drop}
    unused = checked.changed(replace(request.options, max_rows=None, diagnose=True))
    if named := [*(name for name, value in given.items() if value), *unused]:
        raise FitwrightError(f"The task locate has no use for {listing(named)}. Leave it out.")
    if request.recipe:
        return [Choice(step.method, step.options) for step in request.recipe.steps]
    return list(request.choices) or [Choice("faster-rcnn", checked.changed(request.start))]


def _split(scenes: Scenes, seed: int) -> tuple[Scenes, Scenes]:
    """Copies of an image stay on one side."""
    splitter = Splitter(likeness.copies(scenes.media.sketches), np.zeros(len(scenes), int))
    folds = splitter.folds(1, seed, min(HELD_OUT, MOST_HELD_OUT / len(scenes)))
    if len(scenes) < FEWEST_ROWS or not folds:
        raise FitwrightError(
            f"A fit needs {FEWEST_ROWS} different images, and {scenes.name} has fewer."
        )
    return scenes.take(folds[0].train), scenes.take(folds[0].valid)
