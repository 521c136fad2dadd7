"""What the user will put up with, and the model that suits that best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fitwright.core.errors import FitwrightError
from fitwright.core.options import option
from fitwright.model.frontier import line_of
from fitwright.model.record import Point

USUAL_LOSS = 1.0


@dataclass(frozen=True)
class Limits:
    max_loss: float | None = option(
        None,
        "Points of a share such as accuracy, else percent of the error; 1 without another limit.",
        ge=0,
    )
    max_size: float | None = option(None, "Megabytes on disk.", gt=0)
    max_latency: float | None = option(None, "Milliseconds for one row alone.", gt=0)

    @property
    def loss(self) -> float:
        usual = math.inf if self.seek_accuracy else USUAL_LOSS
        return usual if self.max_loss is None else self.max_loss

    @property
    def bearable(self) -> float:
        """The loss that is not worth trying to win back."""
        return min(self.loss, self.max_loss or USUAL_LOSS)

    @property
    def seek_accuracy(self) -> bool:
        return bool(self.max_size or self.max_latency)

    def are_met(self, point: Point) -> bool:
        return (
            point.lost <= self.loss
            and point.size <= 1e6 * (self.max_size or math.inf)
            and point.latency <= 1e-3 * (self.max_latency or math.inf)
        )

    def rank(self, point: Point) -> tuple[bool, float]:
        """The least is best. Within a limit on the loss, bytes and time count alike."""
        if (is_met := self.are_met(point)) and not self.seek_accuracy:
            return False, point.size * point.seconds
        return not is_met, point.lost

    def unmet(self, points: Sequence[Point], unit: str) -> FitwrightError:
        told = "".join(f"\n  {line_of(point, unit)}" for point in points)
        return FitwrightError(
            "No compressed model keeps within the limits. Loosen max_loss, max_size or "
            f"max_latency, or give more --time. These were measured:{told}"
        )
