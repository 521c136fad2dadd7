"""Text networks as data: what to build, and its weights."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from fitwright.core.arrays import Array, Matrix
from fitwright.core.stored import stored
from fitwright.data.schema import Features
from fitwright.learners.tables.encoders.base import Encoder, side_matrix
from fitwright.learners.tables.runtime import Compiled
from fitwright.learners.text.lexicon import Lexicon
from fitwright.metrics.links import activate

if TYPE_CHECKING:
    from fitwright.learners.text.reader import Reader


@stored("text-blueprint")
class TextBlueprint:
    lexicon: Lexicon
    window: int  # the most tokens that it reads at once
    architecture: str  # one of Fitwright's own, or "pretrained"
    # All of the architecture's; or the checkpoint's name, role and config, and how it is adapted.
    settings: dict[str, Any]

    @property
    def reference(self) -> str:
        """The checkpoint that holds the weights which the model file leaves out, if any."""
        return self.settings["name"] if self.settings.get("is_reference") else ""


@stored("text-network")
class StoredReader(Compiled):
    blueprint: TextBlueprint
    parts: dict[str, Any]  # the reader's other arguments
    weights: dict[str, Array]
    encoders: tuple[Encoder, ...]  # of the columns beside the texts
    link: str

    @property
    def lexicon(self) -> Lexicon:
        return self.blueprint.lexicon

    @cached_property
    def net(self) -> "Reader":
        from fitwright.learners.text.reader import restored

        return restored(self)

    def __call__(self, rows: Features) -> Matrix:
        from fitwright.training.hardware import Hardware

        net = self.net
        side, hardware = side_matrix(self.encoders, rows), Hardware(net.head.weight.device)
        return activate(self.link, net.scores(net.cut(rows.strings), side, hardware))
