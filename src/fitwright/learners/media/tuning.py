"""Fine-tuning. It starts from a probe, since a random head would wreck the features at first."""

import copy
import math
import re
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError, quoted
from fitwright.learners.media.course import Course, Taught
from fitwright.learners.media.frozen import Frozen
from fitwright.learners.media.network import Network
from fitwright.learners.media.options import Borrowed, FineTune
from fitwright.learners.media.probing import on_features
from fitwright.learners.media.teaching import Regimen, taught
from fitwright.nets.anatomy import layers_of, size_of

# Forward passes that one epoch costs, with every layer trained and with the last third.
FULL_EPOCH, PARTIAL_EPOCH = 5.0, 2.4
WISHED_EPOCHS, USUAL_EPOCHS = 4, 12
START_SHARE, MOST_TO_START = 0.15, 6000  # of the time, and examples, for the probe
FEWEST_HELD_OUT = 250
RATES = {True: 2e-4, False: 1.2e-3}  # by whether it does without batch norm
EARLIEST = 0.1  # the first layer's step size, as a share of the last one's


def tuned(
    name: str, frozen: tuple[str, ...] | None, options: FineTune, course: Course, budget: Budget
) -> Taught:
    epoch = FULL_EPOCH if frozen is None else PARTIAL_EPOCH
    start = Frozen.of(options, course, budget, 1 + (options.epochs or WISHED_EPOCHS) * epoch)
    regimen = regimen_of(name, start.net, start.settled(options), course)
    if frozen is not None:
        _frozen_layers(frozen, start.net)  # a mistake shows before any work is done
    # The head must not see the held-out rows, so the fold's training rows are all that it gets.
    fold = course.folds[0]
    alone = replace(start, course=replace(course, folds=[fold]))

    def count() -> int:
        affordable = START_SHARE * budget.left / start.seconds_for_a_row
        return int(max(100, min(affordable * course.hardware.processes, MOST_TO_START)))

    examples = options.examples or course.journal.decide(f"examples for {name}", count)
    probe = on_features(alone, replace(options, examples=examples), Budget(math.inf), fold.train)
    if probe.is_interrupted:
        return probe
    net = _Steady.of(copy.deepcopy(probe.net))
    for layer in _frozen_layers(frozen, net) if frozen is not None else ():
        layer.requires_grad_(False)
    # Looking at held-out rows costs time too, so their number follows that of the examples.
    fair = course.order[np.isin(course.order, fold.valid)]
    held = replace(
        fold, valid=np.sort(fair[: max(FEWEST_HELD_OUT, len(probe.course.folds[0].valid))])
    )
    settled = replace(start.settled(options), examples=probe.options.examples)
    return taught(
        net, replace(regimen, options=settled, course=replace(course, folds=[held])), budget
    )


def affordable(start: dict[str, Any], course: Course, budget: Budget) -> str | None:
    """The most thorough method that the time allows, if only at the smallest size."""
    smallest = Frozen.smallest(Borrowed(**start), course, budget)
    one_pass = smallest.seconds_for_a_row * len(course.order) / course.hardware.processes
    passes = (budget.left - course.seconds_for_later(smallest.seconds_for_a_row, budget)) / one_pass
    costs = {"fine-tune": FULL_EPOCH, "layer-transfer": PARTIAL_EPOCH}
    return next((name for name, cost in costs.items() if passes > 1 + WISHED_EPOCHS * cost), None)


def regimen_of(name: str, net: Network, options: FineTune, course: Course) -> Regimen:
    layers = [f"body.{name}." for name in numbered_layers(net)]
    is_transformer = not any(isinstance(m, nn.BatchNorm2d) for m in net.modules())

    def factor(weight: str) -> float:
        place = next((at for at, layer in enumerate(layers) if weight.startswith(layer)), 0)
        return 1.0 if weight.startswith("head") else EARLIEST ** (1 - (place + 1) / len(layers))

    size = 16 if len(course.train) < 1000 else 32
    return Regimen(name, options, course, RATES[is_transformer], size, USUAL_EPOCHS, factor)


def numbered_layers(net: Network) -> dict[str, nn.Module]:
    """Those of the body that have weights."""
    return {name: layer for name, layer in layers_of(net.body).items() if size_of(layer)}


def _frozen_layers(spans: tuple[str, ...], net: Network) -> list[nn.Module | nn.Parameter]:
    """Weights that belong to no layer, such as positions, go with the first."""
    layers = list(numbered_layers(net).values())
    numbers: set[int] = set() if spans else set(range(1, 1 + 2 * len(layers) // 3))
    for span in spans:
        found = re.fullmatch(r"(\d+)(?:-(\d+))?", span)
        first, last = map(int, found.groups(found[1])) if found else (0, 0)
        if not 1 <= first <= last <= len(layers):
            raise FitwrightError(
                f"Cannot freeze the layers {quoted(span)}. This backbone's are 1-{len(layers)}."
            )
        numbers.update(range(first, last + 1))
    owned = {id(weight) for layer in layers for weight in layer.parameters()}
    loose = [weight for weight in net.body.parameters() if id(weight) not in owned]
    return [*(layers[number - 1] for number in numbers), *loose * (1 in numbers)]


class _Steady(Network):
    """Keeps the body's running statistics and dropout off, so that it starts as the probe was."""

    @staticmethod
    def of(net: Network) -> "_Steady":
        return _Steady(net.blueprint, net.body, net.head).to(net.head.weight.device)

    def train(self, mode: bool = True) -> "_Steady":
        return super().train(False)
