"""One network with several speeds: by leaving it early, or by using only part of its width."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.learners.compression.options import Exits, Slimming
from fitwright.learners.compression.pruning import fewer, neuron_groups
from fitwright.learners.compression.tutor import Pupil
from fitwright.learners.portable.tracing import traced
from fitwright.nets.anatomy import numbered_layers, watching
from fitwright.nets.text.tokens import mean_of

EXIT_WIDTH = 64


class Branching(nn.Module):
    """Gives each exit's scores and, with `shows_states`, the trunk's and then what they read."""

    def __init__(self, trunk: Any, taps: Sequence[nn.Module], outputs: int) -> None:
        super().__init__()
        self.trunk, self.taps, self.shows_states = trunk.requires_grad_(False), list(taps), False
        self.exits = nn.ModuleList(
            nn.Sequential(
                nn.LazyLinear(EXIT_WIDTH),
                nn.LayerNorm(EXIT_WIDTH),
                nn.ReLU(),
                nn.Linear(EXIT_WIDTH, outputs),
            )
            for _ in taps
        )

    def train(self, mode: bool = True) -> "Branching":
        """The trunk's answers must stay exactly what they were."""
        return super().train(False)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        states: list[Tensor] = []
        with watching(self.taps, lambda layer, x, y: states.append(y)):
            last = self.trunk(*inputs)
        pooled = (mean_of(x, inputs[1]) if self.trunk.is_text else _pooled(x) for x in states)
        scores = tuple(exit(x.float()) for exit, x in zip(self.exits, pooled, strict=True))
        return (*scores, last, *states) if self.shows_states else scores


class Nested(nn.Module):
    """Gives the scores of each width. A narrow net's weights are the first of the wide one's."""

    def __init__(self, wide: nn.Module, narrow: Sequence[nn.Module]) -> None:
        super().__init__()
        self.wide, self.narrow = wide, nn.ModuleList(narrow)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        shared = {
            w
            for layer in self.wide.modules()
            if not _is_norm(layer)
            for w in layer.parameters(False)
        }
        weights = {name: w for name, w in self.wide.named_parameters() if w in shared}

        def scores(net: nn.Module) -> Tensor:
            corners = {
                name: w[tuple(map(slice, net.get_parameter(name).shape))]
                for name, w in weights.items()
            }
            return torch.func.functional_call(net, corners, inputs)  # type: ignore[no-any-return]

        return *map(scores, self.narrow), self.wide(*inputs)


def with_exits(options: Exits, pupil: Pupil, budget: Budget) -> Pupil:
    trunk, tutor = pupil.copy(), pupil.tutor
    inputs, called = tutor.inputs(next(tutor.samples(2, 2))), list[nn.Module]()
    with watching(list(numbered_layers(trunk.body).values()), lambda m, x, y: called.append(m)):
        trunk(*inputs)
    count = options.exits + 1
    places = sorted({len(called) * at // count for at in range(1, count)} - {0})
    if not places or len(set(called)) < len(called):
        raise FitwrightError(
            "This network is no plain chain of several layers, so it has no exits."
        )
    with tutor.hardware.own_randomness(tutor.seed):
        net = Branching(trunk, [called[at - 1] for at in places], tutor.y.shape[1])
        net.to(tutor.hardware.device)(*inputs)  # which settles the exits' sizes
    tutor.teach(net, options, budget, is_fresh=True)
    net.shows_states, shares = True, (*(at / len(called) for at in places), 1.0)
    names = [f"y{at}" for at in range(len(shares))] + [f"state{at}" for at in range(len(places))]
    graph = _joined_at_outputs(traced(net, trunk.example, names))
    return replace(pupil, graph=graph, speeds="exits", shares=shares, effort=options.confidence)


def slimmable(options: Slimming, pupil: Pupil, budget: Budget) -> Pupil:
    if not (widths := sorted(set(options.widths) - {1})) or not 0 < widths[0] <= widths[-1] < 1:
        raise FitwrightError("The widths must lie between 0 and 1, as in --set widths=0.25,0.5.")
    narrow, tutor = [pupil.copy() for _ in widths], pupil.tutor
    for net, width in zip(narrow, widths, strict=True):
        for group in neuron_groups(net, tutor):
            group.prune(group[0].idxs[fewer(len(group[0].idxs), width) :])
    net = tutor.placed(Nested(pupil.copy(), narrow))
    tutor.teach(net, options, budget)
    graph = traced(net, pupil.net.example, [f"y{at}" for at in range(len(widths) + 1)])
    return replace(pupil, graph=graph, speeds="widths", shares=(*widths, 1.0))


def _pooled(x: Tensor) -> Tensor:
    """A picture keeps a coarse grid, since early features say more with their places."""
    if x.ndim == 4:
        return nn.functional.avg_pool2d(
            x, [-(-side // 3) for side in x.shape[2:]], ceil_mode=True
        ).flatten(1)
    return x.mean(1) if x.ndim == 3 else x


def _is_norm(layer: nn.Module) -> bool:
    return "Norm" in type(layer).__name__


def _joined_at_outputs(model: Any) -> Any:
    """An output may be a copy of the value that later layers read. They must read the output."""
    outputs = {each.name for each in model.graph.output}
    renamed: dict[str, str] = {}
    for node in model.graph.node:
        node.input[:] = [renamed.get(name, name) for name in node.input]
        if node.op_type == "Identity" and node.output[0] in outputs:
            renamed[node.input[0]] = node.output[0]
    return model
