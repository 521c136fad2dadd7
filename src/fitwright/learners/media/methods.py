"""The catalogue's entries for images and recordings. Each imports PyTorch only when called."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fitwright.core.budget import Budget
from fitwright.core.method import Method
from fitwright.learners.media import options as own
from fitwright.learners.media import stored  # noqa: F401  (registers the stored forms)

if TYPE_CHECKING:
    from fitwright.learners.course import Taught
    from fitwright.learners.media.course import MediaCourse

METHODS: dict[str, Method] = {}
SCRATCH, PRETRAINED = "Image nets", "Pretrained"
SIDES = {SCRATCH: 64, PRETRAINED: 224}  # of the images that a family is given, unless set


def _method(name: str, family: str) -> Callable[[Callable[..., "Taught"]], Method]:
    def enrol(function: Callable[..., "Taught"]) -> Method:
        tasks, takes = ("classify", "regress"), ("image", "audio")
        return METHODS.setdefault(name, Method(name, "fit", family, tasks, function, takes=takes))

    return enrol


def _from_scratch(name: str, *arguments: Any) -> "Taught":
    from fitwright.learners.media.scratch import from_scratch

    return from_scratch(name, *arguments)


@_method("image-mlp", SCRATCH)
def image_mlp(options: own.Dense, course: "MediaCourse", budget: Budget) -> "Taught":
    """Fully connected layers on the raw pixels: what a convolution is to be compared with."""
    return _from_scratch("image-mlp", options, course, budget)


@_method("cnn", SCRATCH)
def cnn(options: own.Convolutional, course: "MediaCourse", budget: Budget) -> "Taught":
    """Convolution and pooling in turn, and then one dense layer (LeCun et al., 1998)."""
    return _from_scratch("cnn", options, course, budget)


@_method("vgg", SCRATCH)
def vgg(options: own.Convolutional, course: "MediaCourse", budget: Budget) -> "Taught":
    """Stacks of small filters between poolings, and two dense layers (Simonyan and Zisserman,
    2015)."""
    return _from_scratch("vgg", options, course, budget)


@_method("resnet", SCRATCH)
def resnet(options: own.Residual, course: "MediaCourse", budget: Budget) -> "Taught":
    """Pairs of convolutions whose input is added to their output (He et al., 2016)."""
    return _from_scratch("resnet", options, course, budget)


@_method("separable-cnn", SCRATCH)
def separable_cnn(options: own.Convolutional, course: "MediaCourse", budget: Budget) -> "Taught":
    """Each convolution as a filter for each channel and a mixing of the channels, with far fewer
    weights (Howard et al., 2017)."""
    return _from_scratch("separable-cnn", options, course, budget)


@_method("mlp-mixer", SCRATCH)
def mlp_mixer(options: own.Mixer, course: "MediaCourse", budget: Budget) -> "Taught":
    """Dense layers across the patches and across their channels, in turn (Tolstikhin et al.,
    2021)."""
    return _from_scratch("mlp-mixer", options, course, budget)


@_method("vit", SCRATCH)
def vit(options: own.Transformer, course: "MediaCourse", budget: Budget) -> "Taught":
    """A transformer whose tokens are patches of the image (Dosovitskiy et al., 2021)."""
    return _from_scratch("vit", options, course, budget)
