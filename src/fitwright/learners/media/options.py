"""The settings of the methods for images and recordings."""

from dataclasses import dataclass

from fitwright.learners.options import Sized, Supervised
from fitwright.nets import shapes


@dataclass(frozen=True)
class Dense(shapes.Layers, Supervised, Sized):
    pass


@dataclass(frozen=True)
class Convolutional(shapes.Convolutions, Supervised, Sized):
    pass


@dataclass(frozen=True)
class Residual(shapes.Shortcuts, Supervised, Sized):
    pass


@dataclass(frozen=True)
class Mixer(shapes.Patches, Supervised, Sized):
    pass


@dataclass(frozen=True)
class Transformer(shapes.Attention, Supervised, Sized):
    pass
