"""The catalogue's detectors. Each imports PyTorch only when called."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from fitwright.core.budget import Budget
from fitwright.core.method import Method
from fitwright.core.options import option
from fitwright.learners.objects import stored  # noqa: F401  (registers the stored form)
from fitwright.learners.options import Borrowed
from fitwright.training.options import Training

if TYPE_CHECKING:
    from fitwright.learners.objects.teaching import Practice, Trained

METHODS: dict[str, Method] = {}


@dataclass(frozen=True)
class Detecting(Training, Borrowed):
    """Detectors"""

    augment: tuple[Literal["shift", "flip", "tone", "noise", "none"], ...] = option(
        ("shift", "tone"), "Random changes to training images: shift, flip, tone, noise or none."
    )


def _method(name: str) -> Callable[[Callable[..., "Trained"]], Method]:
    def enrol(function: Callable[..., "Trained"]) -> Method:
        entry = Method(name, "fit", "Objects", ("locate",), function, takes=("image",))
        return METHODS.setdefault(name, entry)

    return enrol


def _trained(generation: str, *arguments: Any) -> "Trained":
    from fitwright.learners.objects.teaching import trained

    return trained(generation, *arguments)


@_method("faster-rcnn")
def faster_rcnn(options: Detecting, practice: "Practice", budget: Budget) -> "Trained":
    """A small network proposes regions from the same features that then judge them (Ren et al.,
    2015)."""
    return _trained("faster-rcnn", options, practice, budget)


@_method("fast-rcnn")
def fast_rcnn(options: Detecting, practice: "Practice", budget: Budget) -> "Trained":
    """Selective search proposes regions, which are pooled from one pass over the image (Girshick,
    2015)."""
    return _trained("fast-rcnn", options, practice, budget)


@_method("r-cnn")
def r_cnn(options: Detecting, practice: "Practice", budget: Budget) -> "Trained":
    """Selective search proposes regions, and each goes through the network as an image of its own
    (Girshick et al., 2014). One head gives its class and corrects its box."""
    return _trained("r-cnn", options, practice, budget)
