"""Training a detector on the one loop."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fitwright.core.arrays import Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.core.options import changed
from fitwright.core.progress import log
from fitwright.data.media.scenes import Scenes
from fitwright.learners import backbones
from fitwright.learners.media.network import as_input
from fitwright.learners.objects.finding import found_in, regions_of
from fitwright.learners.objects.methods import Detecting
from fitwright.learners.objects.stored import StoredDetector
from fitwright.learners.weights import as_arrays, described, placed
from fitwright.metrics.detection import Found, Matches
from fitwright.model.record import NetworkRecord
from fitwright.nets.anatomy import layers_of
from fitwright.nets.detectors import Detector, Targets
from fitwright.nets.fronts import Pixels
from fitwright.training.augment import SHIFT, augmented
from fitwright.training.batches import Batch, Batches
from fitwright.training.hardware import Hardware
from fitwright.training.journal import Journal
from fitwright.training.loop import Loop
from fitwright.training.phases import pace_of, phase_of
from fitwright.training.stopping import Watcher

RATE, BACKBONE_SHARE = 1.5e-3, 0.3  # of the new layers, and the share of it for the pretrained ones
USUAL_STEPS, FEWEST_EPOCHS, MOST_EPOCHS = 3000, 15, 100
FEWEST_HELD_OUT, LOOKING_SHARE = 24, 0.04  # of the time, for one look


@dataclass(frozen=True)
class Practice:
    train: Scenes
    valid: Scenes
    classes: int
    seed: int
    hardware: Hardware
    journal: Journal
    later_rows: int  # that the finished model must still look at within the budget


@dataclass(frozen=True)
class Trained:
    options: Detecting  # settled
    detector: StoredDetector
    valid: Scenes  # as many as there was time to look at
    found: list[Found]
    record: NetworkRecord
    seconds_for_a_row: float
    notes: tuple[str, ...]
    is_interrupted: bool

    @property
    def name(self) -> str:
        return self.detector.generation

    def matches(self, classes: int, most: int | None = None) -> Matches:
        return Matches.of(self.found[:most], self.valid.boxes[:most], classes, 0.5)


def trained(generation: str, options: Detecting, practice: Practice, budget: Budget) -> Trained:
    hardware, journal, train = practice.hardware, practice.journal, practice.train
    backbone = backbones.loaded(options.backbone or backbones.FOR_BOXES, hardware)
    anchors, front = _anchors(train), Pixels(None, backbone.mean, backbone.spread)
    try:
        with hardware.own_randomness(practice.seed):
            net = Detector(generation, front, backbone.body.model, practice.classes, anchors)
        each = _seconds_for_a_row(placed(net, hardware).eval(), train, hardware)
    except (AssertionError, AttributeError, IndexError, RuntimeError, TypeError) as error:
        raise FitwrightError(
            "A detector needs a timm backbone that gives feature maps at any size, as a "
            f"convolutional one does. {backbone.name} does not: {error}"
        ) from error
    affordable = min(max(LOOKING_SHARE * budget.left / each, FEWEST_HELD_OUT), len(practice.valid))
    count = options.held_out or journal.decide(
        f"held out for {generation}", lambda: int(affordable)
    )
    valid = practice.valid.take(np.arange(min(count, len(practice.valid))))
    if generation != "faster-rcnn":
        log.info("%5.1f s  Searching the images for regions.", budget.spent)
    regions, held_regions = (regions_of(generation, scenes.media) for scenes in (train, valid))

    def look(notes: dict[str, Any]) -> tuple[float, bool]:
        if not all(weight.isfinite().all() for weight in net.parameters()):
            return np.nan, False
        found = hardware.agree(found_in(net, valid.media, held_regions, hardware))
        score = Matches.of(found, valid.boxes, practice.classes, 0.5).mean()
        if (is_best := score >= notes.get("score", 0)) or options.patience == 0:
            notes |= {"score": score, "found": [vars(each) for each in found]}
        return score, is_best

    size = options.batch_size or (4 if hardware.device.type == "cpu" else 8)
    load = _loader(train, regions, options.augment, hardware.device)
    whole = size * options.accumulate * hardware.processes
    batches = Batches(np.arange(len(train)), load, whole, practice.seed, size)
    epochs = np.clip(USUAL_STEPS * size / len(train), FEWEST_EPOCHS, MOST_EPOCHS)
    pace = pace_of(options, batches, batches.steps_in(epochs))
    phase = phase_of(
        net, _loss, options, RATE, lambda name: BACKBONE_SHARE if "maps.model" in name else 1
    )
    every = max(10, (40 if generation == "r-cnn" else 6) * len(valid) // batches.size)
    key = f"{generation} {sorted(changed(options).items())}"
    watcher = Watcher(generation, key, net, look, every, options.patience, journal, "mAP")
    closing = each * len(valid) + min(2 * each * practice.later_rows, budget.left / 4)
    with hardware.own_randomness(practice.seed):
        loop = Loop([phase], batches, pace, hardware)
        history = watcher.train(loop, Budget(max(budget.left - closing, budget.left / 2)))
    if "found" not in history.notes:
        raise FitwrightError(f"{generation} diverged. Try a lower learning_rate.")
    first = train.media.take(slice(1))
    layers = described(
        _layers(net.eval()), lambda: found_in(net, first, regions and regions[:1], hardware)
    )
    return Trained(
        replace(
            options, backbone=backbone.name, steps=pace.steps, epochs=None, held_out=len(valid)
        ),
        StoredDetector(generation, backbone.description, practice.classes, anchors, as_arrays(net)),
        valid,
        [Found(**each) for each in history.notes["found"]],
        NetworkRecord(str(hardware), str(train.media.form), layers, *history.curve(loop)),
        each,
        tuple(loop.notes()),
        history.is_interrupted,
    )


def _loss(net: nn.Module, batch: Batch, progress: float) -> Tensor:
    return torch.stack(list(net(*batch)[1].values())).sum()


def _anchors(scenes: Scenes) -> tuple[float, ...]:
    """Sides that span those of the objects."""
    corners = np.vstack([boxes.corners for boxes in scenes.boxes])
    if not len(corners):
        raise FitwrightError(f"The training images of {scenes.name} have no boxes.")
    if corners.max() <= 2:
        raise FitwrightError(
            f"The boxes of {scenes.name} seem to run from 0 to 1. Give them in pixels."
        )
    least, most = np.quantile(np.sqrt((corners[:, 2:] - corners[:, :2]).prod(axis=1)), [0.03, 0.97])
    return tuple(np.geomspace(max(least, 4), max(most, 4), 4).round().tolist())


def _seconds_for_a_row(net: Detector, scenes: Scenes, hardware: Hardware) -> float:
    some, times = scenes.media.take(slice(2)), []
    for _ in range(2):  # the first call prepares its kernels
        started = time.perf_counter()
        found_in(net, some, regions_of(net.generation, some), hardware)
        times.append(time.perf_counter() - started)
    return min(times) / len(some)


def _layers(net: Detector) -> dict[str, nn.Module]:
    own = {"laterals": net.maps.laterals, "smooth": net.maps.smooth, "proposer": net.proposer}
    own |= {"regions": net.heads.box_head, "head": net.heads.box_predictor}
    return layers_of(net.maps.model) | {
        name: part for name, part in own.items() if part is not None
    }


def _loader(
    scenes: Scenes, regions: Sequence[Matrix] | None, changes: Collection[str], device: torch.device
) -> Callable[[Rows], Batch]:
    """A batch is shifted and flipped as one, with its boxes."""
    height, width = scenes.media.form.shape[:2]
    limits = torch.tensor([width, height] * 2)

    def load(rows: Rows) -> Batch:
        x = augmented(
            as_input(scenes.media.windows(rows), device), {"tone", "noise"} & set(changes)
        )
        offset = ((2 * torch.rand(2) - 1) * SHIFT * limits[:2] * ("shift" in changes)).long()
        right, down = offset.tolist()
        x = nn.functional.pad(x, (right, -right, down, -down), value=float(x[0].mean()))
        is_flipped = "flip" in changes and bool(torch.rand(()) < 0.5)

        def moved(corners: Matrix) -> tuple[Tensor, Tensor]:
            """The boxes, and which of them are still mostly in view."""
            before = torch.from_numpy(corners).float()
            after = (before + offset.repeat(2)).clamp(min=0).minimum(limits)
            areas = [(boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (before, after)]
            if is_flipped:
                after[:, [0, 2]] = width - after[:, [2, 0]]
            return after, areas[1] > 0.4 * areas[0]

        targets: Targets = []
        for boxes in (scenes.boxes[row] for row in rows):
            corners, is_seen = moved(boxes.corners)
            labels = torch.from_numpy(boxes.labels + 1)
            kept = is_seen & ~torch.from_numpy(boxes.is_ignored)
            targets.append({"boxes": corners[kept].to(device), "labels": labels[kept].to(device)})
        proposed = (moved(regions[row]) for row in rows if regions)
        own = [boxes[kept].to(device) for boxes, kept in proposed]
        return x.flip(3) if is_flipped else x, own, targets

    return load
