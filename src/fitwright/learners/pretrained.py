"""The catalogue's entries that serve images, sound and text alike."""

from collections.abc import Callable
from typing import Any

from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.core.method import Method
from fitwright.learners.media.methods import PRETRAINED
from fitwright.learners.options import FineTune, LayerTransfer, Probe
from fitwright.learners.text import methods as text

METHODS: dict[str, Method] = {}
_MEDIA = ("image", "audio")


def _method(name: str, *tasks: str) -> Callable[[Callable[..., Any]], Method]:
    def enrol(function: Callable[..., Any]) -> Method:
        entry = Method(
            name, "fit", PRETRAINED, (*text.ROWS, *tasks), function, takes=(*_MEDIA, "text")
        )
        return METHODS.setdefault(name, entry)

    return enrol


@_method("probe", "embed")
def probe(options: Probe, course: Any, budget: Budget) -> Any:
    """A linear model on the features of a pretrained network that stays as it is. To embed, those
    features alone."""
    if course.kind in _MEDIA:
        from fitwright.learners.media import frozen

        return frozen.probe(options, course, budget)
    if course.kind == "embed":
        from fitwright.learners.sequences.naming import sentence_vectors

        return sentence_vectors(options, course)
    from fitwright.learners.text import classifying

    return classifying.probe(options, course, budget)


@_method("fine-tune", "tag", "translate", "generate")
def fine_tune(options: FineTune, course: Any, budget: Budget) -> Any:
    """Trains every layer of a pretrained network, starting from a probe where there can be one."""
    return _tuned("fine-tune", options, course, budget)


@_method("layer-transfer", "tag")
def layer_transfer(options: LayerTransfer, course: Any, budget: Budget) -> Any:
    """Fine-tunes a pretrained network, except for the layers that you freeze."""
    return _tuned("layer-transfer", options, course, budget)


def _tuned(name: str, options: FineTune, course: Any, budget: Budget) -> Any:
    if course.kind in _MEDIA:
        from fitwright.learners.media.tuning import tuned

        return tuned(name, getattr(options, "frozen", None), options, course, budget)
    if options.augment:
        raise FitwrightError("Fine-tuning on text has no use for 'augment'.")
    return text.tuned(name, options, course, budget)
