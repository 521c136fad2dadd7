"""A pretrained network at the size that the time allows, and its features for the course's rows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from torch import nn

from fitwright.core.arrays import Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.data.media.images import Frame
from fitwright.learners import backbones
from fitwright.learners.course import Taught
from fitwright.learners.extractor import Extractor
from fitwright.learners.media.course import MediaCourse
from fitwright.learners.media.methods import PRETRAINED, SIDES
from fitwright.learners.media.network import Network, at_once, embeddings
from fitwright.learners.media.scratch import sides, statistics
from fitwright.learners.media.stored import Blueprint
from fitwright.learners.options import Borrowed, Probe
from fitwright.learners.probing import PASSES, probed
from fitwright.nets.pretrained import Backbone

B = TypeVar("B", bound=Borrowed)
LEAST_SHARE = 0.62  # of the usual side: below it, fewer examples cost less than a smaller size
GROWTH = 2.3  # time grows as this power of the side


@dataclass(frozen=True)
class Frozen(Extractor):
    """`side` is None for a backbone that listens."""

    course: MediaCourse
    backbone: Backbone
    side: int | None

    @staticmethod
    def smallest(options: Borrowed, course: MediaCourse, budget: Budget) -> "Frozen":
        """At the least size that is worth using, or else the only one that is open to it."""
        backbone = backbone_for(options.backbone, course, budget)
        if backbone.hears:
            return Frozen(course, backbone, None)
        least = LEAST_SHARE * min(backbone.side, SIDES[PRETRAINED])
        side = options.size or backbone.multiple * math.ceil(least / backbone.multiple)
        if (frozen := Frozen(course, backbone, side)).is_possible:
            return frozen
        if options.size:
            raise FitwrightError(f"{backbone.name} takes only images of side {backbone.side}.")
        return Frozen(course, backbone, backbone.side)

    @staticmethod
    def of(options: Borrowed, course: MediaCourse, budget: Budget, passes: float) -> "Frozen":
        """At the largest size at which so many passes over all rows fit the budget."""
        smallest = Frozen.smallest(options, course, budget)
        backbone, least = smallest.backbone, smallest.side
        if (
            options.size
            or least is None
            or least >= (most := min(backbone.side, SIDES[PRETRAINED]))
        ):
            return smallest

        def affordable() -> int:
            each = smallest.seconds_for_a_row
            needed = each * passes * len(course.order) / course.hardware.processes
            room = max(budget.left, 0) / (needed + course.seconds_for_later(each, budget))
            side = min(least * room ** (1 / GROWTH), most)
            return max(least, int(side) // backbone.multiple * backbone.multiple)

        side = course.journal.decide(f"size {course.journal.count('size')}", affordable)
        return smallest if side == least else Frozen(course, backbone, side)

    @cached_property
    def net(self) -> Network:
        """Its head is yet to be made."""
        backbone, form = self.backbone, self.course.media.form
        mean, spread = ((), ()) if backbone.hears else (backbone.mean, backbone.spread)
        if mean and not isinstance(form, Frame):
            mean, spread = (
                each * len(mean)
                for each in statistics(self.course.media.form, self.course.some_windows)
            )
        settings = {"name": backbone.name, "description": backbone.description}
        blueprint = Blueprint("pretrained", settings, form, self._size, mean, spread)
        net = Network(blueprint, backbone.body, nn.utils.skip_init(nn.Linear, 1, 1))
        return net.to(self.course.hardware.device).eval()

    @property
    def is_possible(self) -> bool:
        return self._size is None or self.backbone.accepts(*self._size)

    @property
    def seconds_for_a_row(self) -> float:
        key = "seconds", self.backbone.name, self.side
        return self.course.kept(key, lambda: self.course.seconds_for_a_row(self.net))

    def settled(self, options: B) -> B:
        return replace(options, backbone=self.backbone.name, size=self.side)

    @property
    def at_once(self) -> int:
        return 2 * at_once(self.net, self.course.hardware)

    def embed(self, rows: Rows) -> Matrix:
        return embeddings(self.net, self.course.media.take(rows), self.course.hardware)

    def headed(self, head: nn.Linear) -> Network:
        return Network(self.net.blueprint, self.net.body, head)

    @cached_property
    def _size(self) -> tuple[int, ...] | None:
        form, backbone = self.course.media.form, self.backbone
        if self.side is None:
            return None
        frame = form if isinstance(form, Frame) else Frame(1, 1, 1)
        size, square = (
            sides(each, self.side, backbone.multiple) for each in (frame, Frame(1, 1, 1))
        )
        return size if size == square or backbone.accepts(*size) else (self.side, self.side)

    @property
    def key(self) -> str:
        return f"features of {self.backbone.name} at {self.side}"


def probe(options: Probe, course: MediaCourse, budget: Budget) -> Taught:
    return probed(Frozen.of(options, course, budget, PASSES), options, budget)


def backbone_for(name: str | None, course: MediaCourse, budget: Budget) -> Backbone:
    form, hardware = course.media.form, course.hardware
    sound = None if isinstance(form, Frame) else (form.rate, form.samples)

    def choose() -> str:
        if sound:
            return backbones.FOR_SOUND
        size = len(course.order), course.lesson.y.shape[1]
        return backbones.or_one_at_hand(backbones.for_images(*size, budget.left, hardware))

    chosen = name or course.journal.decide("backbone", choose)
    return course.kept(("backbone", chosen), lambda: backbones.loaded(chosen, hardware, sound))
