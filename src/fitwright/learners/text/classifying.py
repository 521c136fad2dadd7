"""Classifying or regressing texts: from scratch, on frozen features, or by fine-tuning."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from torch import nn

from fitwright.core.arrays import Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.core.options import changed
from fitwright.learners.course import Taught
from fitwright.learners.extractor import Extractor
from fitwright.learners.options import Borrowed, Probe
from fitwright.learners.probing import head_start, probed
from fitwright.learners.teaching import Regimen, taught
from fitwright.learners.text import bodies
from fitwright.learners.text.course import TextCourse
from fitwright.learners.text.reader import Comparer, Reader

SCRATCH_EPOCHS, TUNING_EPOCHS, FEWEST_STEPS = 8, 4, 80
FEW_ROWS = 200
HEAD_RATE = 2e-3
SECONDS_AT_ONCE = 1.5


def from_scratch(name: str, options: Any, course: TextCourse, budget: Budget) -> Taught:
    return taught(untrained(name, options, course), regimen_of(name, options, course), budget)


def untrained(name: str, options: Any, course: TextCourse) -> Reader:
    columns = course.texts(course.folds[0].train)
    with course.hardware.own_randomness(course.lesson.seed):
        texts = [text for column in columns for text in column]
        start = bodies.fresh(name, options, texts, is_folded=True, parts=len(columns))
        net = Reader(start.blueprint, start.body, course.fresh_head(start.body.width))
    return net.to(course.hardware.device)


def regimen_of(name: str, options: Any, course: TextCourse) -> Regimen:
    rate = 1e-3 if name == "transformer" else 3e-3
    return Regimen(name, options, course, rate, *_length(course, SCRATCH_EPOCHS, 4 * FEWEST_STEPS))


def tuned(name: str, options: Any, course: TextCourse, budget: Budget) -> Taught:
    """A pair starts with a fresh head: the probe never reads two texts together."""
    frozen, device = Frozen.of(options, course), course.hardware.device
    with course.hardware.own_randomness(course.lesson.seed):
        start = frozen.start.for_tuning(name, options)
        net = Reader(start.blueprint, start.body, course.fresh_head(start.body.width))
    if isinstance(options, Probe) and len(course.lesson.sample.features.strings) == 1:
        if (first := head_start(name, frozen, options, budget)).is_interrupted:
            return first
        net = Comparer(start.blueprint, start.body, first.net.head)
        options = replace(options, examples=first.options.examples)
    return taught(net.to(device), tuning(name, options, course, start), budget)


def tuning(name: str, options: Any, course: TextCourse, start: bodies.Start) -> Regimen:
    def factor(weight: str) -> float:
        return max(HEAD_RATE / start.rate, 1) if weight.startswith("head") else 1

    settled, length = (
        replace(options, backbone=start.name),
        _length(course, TUNING_EPOCHS, FEWEST_STEPS),
    )
    if "warmup" not in changed(options) and len(course.train) < FEW_ROWS:
        settled = replace(settled, warmup=4)
    return Regimen(name, settled, course, start.rate, *length, factor)


def probe(options: Probe, course: TextCourse, budget: Budget) -> Taught:
    return probed(Frozen.of(options, course), options, budget)


@dataclass(frozen=True)
class Frozen(Extractor):
    course: TextCourse
    start: bodies.Start

    @staticmethod
    def of(options: Borrowed, course: TextCourse) -> "Frozen":
        return Frozen(course, course.start("read", "", options.backbone, options.size))

    @cached_property
    def net(self) -> Comparer:
        return self.headed(nn.utils.skip_init(nn.Linear, 1, 1)).eval()

    @property
    def key(self) -> str:
        return f"features of {self.start.name} in windows of {self.start.blueprint.window}"

    @property
    def at_once(self) -> int:
        return max(2, int(SECONDS_AT_ONCE / self.seconds_for_a_row))

    @property
    def seconds_for_a_row(self) -> float:
        return self.course.kept(
            ("seconds", self.key), lambda: self.course.seconds_for_a_row(self.net)
        )

    def embed(self, rows: Rows) -> Matrix:
        return self.course.vectors(self.net, rows)

    def headed(self, head: nn.Linear) -> Comparer:
        return Comparer(self.start.blueprint, self.start.body, head)

    def settled(self, options: Any) -> Any:
        return replace(options, backbone=self.start.name)


def _length(course: TextCourse, epochs: int, fewest_steps: int) -> tuple[int, float]:
    """The batch size and the epochs: few examples are gone through more often."""
    rows = len(course.folds[0].train)
    size = 8 if rows < FEW_ROWS else 16 if rows < 2000 else 32
    return size, min(max(epochs, fewest_steps * size / rows), 10 * epochs)
