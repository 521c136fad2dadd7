"""A detector as data."""

from functools import cached_property
from typing import TYPE_CHECKING

from fitwright.core.arrays import Array
from fitwright.core.stored import stored
from fitwright.data.media.decoded import Media
from fitwright.learners.tables.runtime import Compiled
from fitwright.metrics.detection import Found

if TYPE_CHECKING:
    from fitwright.nets.detectors import Detector


@stored("detector")
class StoredDetector(Compiled):
    generation: str
    backbone: str  # its description
    classes: int
    anchors: tuple[float, ...]
    weights: dict[str, Array]

    @cached_property
    def net(self) -> "Detector":
        from fitwright.learners.objects.finding import restored

        return restored(self)

    def __call__(self, media: Media) -> list[Found]:
        from fitwright.learners.objects.finding import found_in, regions_of
        from fitwright.training.hardware import Hardware

        hardware = Hardware(self.net.front.mean.device)
        return found_in(self.net, media, regions_of(self.generation, media), hardware)
