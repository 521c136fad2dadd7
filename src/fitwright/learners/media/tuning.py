"""Fine-tuning on images and recordings."""

import copy
from dataclasses import replace
from typing import Any

from torch import nn

from fitwright.core.budget import Budget
from fitwright.learners.course import Taught
from fitwright.learners.media.course import MediaCourse
from fitwright.learners.media.frozen import Frozen
from fitwright.learners.media.network import Network
from fitwright.learners.options import Borrowed, FineTune
from fitwright.learners.probing import head_start
from fitwright.learners.teaching import Regimen, taught
from fitwright.nets.anatomy import layers_numbered, numbered_layers

# Forward passes that one epoch costs, with every layer trained and with the last third.
FULL_EPOCH, PARTIAL_EPOCH = 5.0, 2.4
WISHED_EPOCHS, USUAL_EPOCHS = 4, 12
EARLIEST = 0.1  # the first layer's step size, as a share of the last one's


def tuned(
    name: str,
    frozen: tuple[str, ...] | None,
    options: FineTune,
    course: MediaCourse,
    budget: Budget,
) -> Taught:
    epoch = FULL_EPOCH if frozen is None else PARTIAL_EPOCH
    start = Frozen.of(options, course, budget, 1 + (options.epochs or WISHED_EPOCHS) * epoch)
    regimen = regimen_of(name, start.net, start.settled(options), course)
    if frozen is not None:
        layers_numbered(frozen, start.net.body)  # a mistake shows before any work is done
    probe = head_start(name, start, options, budget)
    if probe.is_interrupted:
        return probe
    net = _Steady.of(copy.deepcopy(probe.net))
    for layer in layers_numbered(frozen, net.body) if frozen is not None else ():
        layer.requires_grad_(False)
    settled = replace(start.settled(options), examples=probe.options.examples)
    return taught(net, replace(regimen, options=settled), budget)


def affordable(start: dict[str, Any], course: MediaCourse, budget: Budget) -> str | None:
    """The most thorough method that the time allows, if only at the smallest size."""
    smallest = Frozen.smallest(Borrowed(**start), course, budget)
    one_pass = smallest.seconds_for_a_row * len(course.order) / course.hardware.processes
    passes = (budget.left - course.seconds_for_later(smallest.seconds_for_a_row, budget)) / one_pass
    costs = {"fine-tune": FULL_EPOCH, "layer-transfer": PARTIAL_EPOCH}
    return next((name for name, cost in costs.items() if passes > 1 + WISHED_EPOCHS * cost), None)


def rate_for(net: Network) -> float:
    """Weights before a batch norm are large for what they do, and so take larger steps."""
    return 1.2e-3 if any(isinstance(each, nn.BatchNorm2d) for each in net.modules()) else 2e-4


def regimen_of(name: str, net: Network, options: FineTune, course: MediaCourse) -> Regimen:
    layers = [f"body.{name}." for name in numbered_layers(net.body)]

    def factor(weight: str) -> float:
        place = next((at for at, layer in enumerate(layers) if weight.startswith(layer)), 0)
        return 1.0 if weight.startswith("head") else EARLIEST ** (1 - (place + 1) / len(layers))

    size = 16 if len(course.train) < 1000 else 32
    return Regimen(name, options, course, rate_for(net), size, USUAL_EPOCHS, factor)


class _Steady(Network):
    """Keeps the body's running statistics and dropout off, so that it starts as the probe was."""

    @staticmethod
    def of(net: Network) -> "_Steady":
        return _Steady(net.blueprint, net.body, net.head).to(net.head.weight.device)

    def train(self, mode: bool = True) -> "_Steady":
        return super().train(False)
