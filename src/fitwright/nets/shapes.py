"""The settings of the architectures. This module alone does not import PyTorch."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from fitwright.core.options import option

Activation: TypeAlias = Literal["relu", "leaky-relu", "prelu", "elu", "gelu", "sigmoid", "maxout"]


@dataclass(frozen=True)
class Layers:
    """The layers of a network trained from scratch"""

    width: int | None = option(
        None,
        "Channels of the first stage, or units of a layer; by method unless set.",
        ge=1,
        le=8192,
    )
    depth: int | None = option(
        None, "Layers or blocks in each stage; by method unless set.", ge=1, le=200
    )
    activation: Activation = option("relu", "prelu is a ReLU that learns its negative slope.")
    batch_norm: bool = option(True, "Normalise each layer; mlp-mixer and vit do so by example.")
    dropout: float = option(0.1, "The share of the last layers' units silenced.", ge=0, lt=1)


@dataclass(frozen=True)
class Convolutions(Layers):
    """Convolutions"""

    stages: int | None = option(
        None, "Each halves the image and doubles the channels; by size unless set.", ge=1, le=8
    )
    kernel: int = option(3, "The side of a filter.", ge=1, le=15)
    stride: int = option(
        1, "Above 1, a stage shrinks by this stride instead of pooling.", ge=1, le=4
    )
    padding: Literal["same", "valid"] = option("same", "With valid, each filter trims the edges.")
    pooling: Literal["max", "average"] = option("max", "How a stage halves the image.")


@dataclass(frozen=True)
class Shortcuts(Convolutions):
    """Residual blocks"""

    shortcuts: bool = option(True, "Add each block's input to its output.")


@dataclass(frozen=True)
class Patches(Layers):
    """Patches"""

    patch: int | None = option(
        None, "The side of a patch; an eighth of the size, or 4, unless set.", ge=1
    )


@dataclass(frozen=True)
class Attention(Patches):
    """Attention"""

    heads: int = option(4, "Attention heads; they must divide the width.", ge=1)
    positions: Literal["learned", "sinusoidal", "none"] = option(
        "sinusoidal", "How a patch knows where it is."
    )
