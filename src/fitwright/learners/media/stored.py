"""A network as data: what to build, and its weights."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored
from fitwright.data.media.decoded import Form
from fitwright.data.schema import Features
from fitwright.learners.tables.encoders.base import Encoder, side_matrix
from fitwright.learners.tables.runtime import Compiled
from fitwright.metrics.links import activate

if TYPE_CHECKING:
    from fitwright.learners.media.network import Network


@stored("blueprint", by_value=True)
class Blueprint:
    architecture: str  # one of Fitwright's own, or "pretrained"
    settings: dict[str, Any]  # all of the architecture's; or the backbone's name and description
    form: Form
    size: tuple[int, ...] | None  # the height and width to resize to
    mean: tuple[float, ...]  # of each channel; none for a backbone that takes the waveform
    spread: tuple[float, ...]


@stored("network")
class StoredNetwork(Compiled):
    """Always predicts in 32 bits, so that a row scores alike on any machine and in any batch."""

    blueprint: Blueprint
    weights: dict[str, Array]
    encoders: tuple[Encoder, ...]  # of the columns beside the images
    link: str

    @cached_property
    def net(self) -> "Network":
        from fitwright.learners.media.network import restored

        return restored(self.blueprint, self.weights)

    def __call__(self, rows: Features) -> Matrix:
        from fitwright.learners.media.network import scores
        from fitwright.training.hardware import Hardware

        assert rows.media is not None
        side, hardware = side_matrix(self.encoders, rows), Hardware(self.net.head.weight.device)
        return activate(self.link, scores(self.net, rows.media, side, hardware))
