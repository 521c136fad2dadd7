"""The search for a detector."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitwright.core import options as checked
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError, listing
from fitwright.core.method import Choice
from fitwright.core.progress import log
from fitwright.data.limits import FEWEST_ROWS, MOST_CLASSES
from fitwright.data.media import likeness
from fitwright.data.media.collection import Collection
from fitwright.data.media.decoded import form_for
from fitwright.data.media.images import Frame
from fitwright.data.media.scenes import Scenes, classes_of, read_scenes
from fitwright.data.splits import Splitter
from fitwright.learners.catalogue import find
from fitwright.learners.objects.teaching import Practice, Trained
from fitwright.metrics.detection import Matches
from fitwright.model.locator import METRIC, BoxAssessment, Locator, LocatorRecord
from fitwright.model.mistakes import drawn_scenes
from fitwright.model.record import Recipe, Step
from fitwright.training.journal import Journal
from fitwright.verbs.search.networks import equipment
from fitwright.verbs.search.request import Request
from fitwright.verbs.search.sizing import affordable_items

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
    choices = _choices(request)
    classes = classes_of(data)
    if len(classes) > MOST_CLASSES:
        raise FitwrightError(
            f"{data.name} has {len(classes):,} classes, over the limit of {MOST_CLASSES:,}."
        )
    log.info("Task: locate %s.", listing(classes))
    side = max(choice.options.get("size") or SIDE for choice in choices)
    frame = form_for("image", data.shelf, data.keys, side, data.name)
    assert isinstance(frame, Frame)
    seconds = math.inf if request.recipe else budget.seconds
    most = request.options.max_rows or affordable_items(data.shelf, data.keys, side, seconds)

    def read(collection: Collection, count: int) -> Scenes:
        rows = np.random.default_rng(request.seed).permutation(len(collection.keys))[:count]
        scenes = read_scenes(collection, rows, frame, classes)
        for note in scenes.notes:
            log.warning("%s", note)
        return scenes

    scenes = read(data, most)
    train, held = (
        _split(scenes, request.seed)
        if valid is None
        else (scenes, read(valid, min(MOST_HELD_OUT, most // 2)))
    )
    corners = np.vstack([boxes.corners for boxes in train.boxes])
    labels = np.array(classes)[np.concatenate([boxes.labels for boxes in train.boxes])]
    hardware, journal = equipment(
        request, train.media.sketches, held.media.sketches, corners, labels
    )
    practice = Practice(train, held, len(classes), request.seed, hardware, journal, later_rows)
    results: dict[str, Trained] = {}
    for left, choice in zip(range(len(choices), 0, -1), choices, strict=True):
        method, share = find(choice.name), (1 - CLOSING_SHARE) / left
        log.info("%5.1f s  Training %s.", budget.spent, choice.name)
        turn = Budget(math.inf if request.recipe else share * budget.left)
        results[choice.name] = method.function(
            checked.build(method.options, choice.options), practice, turn
        )
        if is_interrupted := results[choice.name].is_interrupted:
            break

    def matches(name: str, most: int | None = None) -> Matches:
        return Matches.of(
            results[name].found[:most], results[name].valid.boxes[:most], len(classes), 0.5
        )

    common = min(len(result.valid) for result in results.values())
    best = results[name := max(results, key=lambda name: matches(name, common).mean())]
    threshold, step = matches(name).best_threshold(), checked.changed(best.options)
    is_sampled = most < len(data.keys)
    notes = [*dict.fromkeys(scenes.notes + held.notes), *best.notes]
    notes += [
        f"Learned from a random {most:,} of {len(data.keys):,} images, to fit the time."
    ] * is_sampled
    notes += [f"{other} scored {matches(other).mean():.3f}." for other in results if other != name]
    notes += ["The fit was interrupted; this is the best model found until then."] * is_interrupted
    options = {"max_rows": most} if is_sampled else {}
    steps = (Step(name, step, step["steps"], None, 1.0),)
    recipe = Recipe((), "locate", METRIC, None, None, None, request.seed, {}, options, steps)
    record = LocatorRecord(
        data.name,
        len(train),
        budget.spent,
        f"{len(best.valid):,} images " + (f"of {valid.name}" if valid else "that were held out"),
        BoxAssessment.of(best.found, best.valid.boxes, len(classes), threshold),
        None,
        best.record,
        recipe,
        tuple(notes),
    )
    gallery = drawn_scenes(best.valid, best.found, classes, threshold)
    model = Locator(frame, classes, best.detector, threshold, record, gallery)
    return Located(model, journal, best.seconds_for_a_row, is_interrupted)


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
