"""The settings that networks for images, sound and text share."""

from dataclasses import dataclass
from typing import Literal

from fitwright.core.options import option
from fitwright.training.options import LossName, Training

Change = Literal["shift", "zoom", "flip", "tone", "noise", "erase", "none"]


@dataclass(frozen=True)
class Sized:
    """The input"""

    size: int | None = option(
        None,
        "The side of the images as the network sees them, or the tokens that it reads at once; by "
        "time or by the data unless set.",
        ge=4,
        le=8192,
    )


@dataclass(frozen=True)
class Borrowed(Sized):
    """The pretrained network"""

    backbone: str | None = option(
        None,
        "A timm or transformers checkpoint, by NAME, NAME@REVISION or folder; for text also a "
        "pretrained .fw file. By time and language unless set.",
    )


@dataclass(frozen=True)
class Probe(Borrowed):
    """The linear model on frozen features"""

    examples: int | None = option(
        None, "How many have their features taken; all that the time allows unless set.", ge=10
    )
    alpha: float | None = option(None, "Its penalty; chosen on held-out rows unless set.", gt=0)


@dataclass(frozen=True)
class Labelled(Training):
    """Learning from labels"""

    loss: LossName | None = option(
        None, "cross-entropy, or squared for amounts, unless set. hinge is for classes."
    )
    smoothing: float = option(0.05, "The share of a label that goes to other classes.", ge=0, lt=1)


@dataclass(frozen=True)
class Supervised(Labelled):
    """Changing images and recordings"""

    augment: tuple[Change, ...] = option(
        (),
        "Random changes to training examples: shift, zoom, flip, tone, noise, erase or none. "
        "Unless set: shift for images, more for sound, and none for amounts or a short training.",
    )


@dataclass(frozen=True)
class FineTune(Supervised, Probe):
    pass


@dataclass(frozen=True)
class LayerTransfer(FineTune):
    """Frozen layers"""

    frozen: tuple[str, ...] = option(
        (), "By the numbers that `show` lists, as in 1-4,7; the first two thirds unless set."
    )
