"""The settings of the methods of compress."""

from dataclasses import dataclass
from typing import Literal

from fitwright.core.options import option


@dataclass(frozen=True)
class Retraining:
    """Learning from the original"""

    epochs: float | None = option(None, "The most passes; 20, or 60 for a table, unless set.", ge=0)
    learning_rate: float | None = option(None, "AdamW's step size; by network unless set.", gt=0)
    temperature: float = option(2.0, "How far both models' probabilities are softened.", gt=0)
    hard: float = option(
        0.3, "The share of the loss that is on the labels; 1 ignores the original.", ge=0, le=1
    )


@dataclass(frozen=True)
class Pruning(Retraining):
    """Pruning"""

    keep: float = option(0.5, "The share of the weights or neurons to keep.", gt=0, le=1)
    rounds: int = option(4, "Cuts of equal ratio, each followed by training.", ge=1, le=100)


@dataclass(frozen=True)
class Lottery(Pruning):
    """Lottery tickets"""

    restart: Literal["rewound", "fresh"] = option(
        "rewound", "The last round starts from the early weights or, as a control, from new ones."
    )


@dataclass(frozen=True)
class Distilling(Retraining):
    """Students"""

    student: Literal["shallower", "cnn", "resnet", "separable-cnn", "transformer", "mlp"] | None = (
        option(
            None,
            "shallower is the network without its idlest blocks: the usual choice, if it has "
            "some. Else cnn, resnet or separable-cnn; transformer for text; mlp for a table.",
        )
    )
    blocks: float = option(0.5, "The share of its blocks that shallower keeps.", ge=0, le=1)
    width: int | None = option(None, "Of a new student; by its kind unless set.", ge=2, le=4096)


@dataclass(frozen=True)
class Int8:
    """Whole numbers"""

    bits: float = option(
        7.0, "For each weight before Huffman coding; the file shrinks with them.", ge=2, le=7
    )
    layers: Literal["all", "linear", "none"] = option(
        "all", "Which layers also compute in 8 bits: all, linear (no convolutions) or none."
    )


@dataclass(frozen=True)
class Clustering(Retraining):
    """Shared weights"""

    clusters: int = option(16, "The distinct weights of a layer.", ge=2, le=255)


@dataclass(frozen=True)
class LowRank(Retraining):
    """Factors"""

    share: float = option(0.4, "Of a layer's weights, that its two factors have.", gt=0, lt=1)


@dataclass(frozen=True)
class Exits(Retraining):
    """Early exits"""

    exits: int = option(2, "How many, evenly spaced before the end.", ge=1, le=20)
    confidence: float = option(0.95, "The effort, unless a prediction sets it.", ge=0, le=1)


@dataclass(frozen=True)
class Slimming(Retraining):
    """Several widths"""

    widths: tuple[float, ...] = option((0.25, 0.5), "The narrower ones, as shares of the neurons.")
