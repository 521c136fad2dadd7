"""The settings of the architectures for text. This module alone does not import PyTorch."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from fitwright.core.options import option

Mixing: TypeAlias = Literal[
    "full",
    "local",
    "strided",
    "global",
    "clustered",
    "sinkhorn",
    "linformer",
    "synthesizer",
    "fnet",
    "gmlp",
]
Cell: TypeAlias = Literal["elman", "jordan", "lstm", "gru"]


@dataclass(frozen=True)
class TextLayers:
    """A text network trained from scratch"""

    width: int = option(128, "The size of each token's vector.", ge=2, le=8192)
    depth: int | None = option(
        None, "Layers; one if recurrent and else two, unless set.", ge=1, le=200
    )
    dropout: float = option(0.1, "The share of units silenced in training.", ge=0, lt=1)
    vocabulary: int | None = option(
        None, "Word pieces to learn beyond the 256 bytes; by the data unless set.", ge=0, le=10**6
    )


@dataclass(frozen=True)
class Recurrence(TextLayers):
    """Recurrent nets"""

    bidirectional: bool = option(True, "Read from both ends.")
    summary: Literal["max", "mean", "last"] = option("max", "How the states become one vector.")


@dataclass(frozen=True)
class Heads(TextLayers):
    """Transformers for text"""

    heads: int = option(4, "Attention heads; they must divide the width.", ge=1)


@dataclass(frozen=True)
class Mixers(Heads):
    """Kinds of attention"""

    attention: Mixing = option(
        "full",
        "How tokens exchange information: full, local, strided, global, clustered, sinkhorn, "
        "linformer, synthesizer, fnet or gmlp.",
    )
    block: int = option(
        32, "Tokens in a block; or the clusters, or linformer's rank.", ge=1, le=4096
    )
