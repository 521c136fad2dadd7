"""Removing weights or whole neurons, a few at a time."""

import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.learners.compression.options import Lottery, Pruning, Retraining
from fitwright.learners.compression.tutor import Pupil, Tutor, matrices, weighty_layers
from fitwright.nets.parts import Maxout

LAST_ROUND = 3  # times as long as the others
REWINDING = 0.1  # of a round: how far into training a ticket is rewound to
WINDOWS_JUDGED, MOST_SORTED = 96, 1_000_000


def without_weights(options: Pruning, pupil: Pupil, budget: Budget) -> Pupil:
    net = pupil.copy()
    for share, turn in _rounds(options.rounds, budget):
        _thin(net, options.keep ** (1 / options.rounds))
        pupil.tutor.teach(net, options, turn, share)
    return pupil.having(net)


def lottery_ticket(options: Lottery, pupil: Pupil, budget: Budget) -> Pupil:
    """A pretrained network counts as early in training already (Chen et al., 2020)."""
    net, tutor, is_fresh = pupil.copy(), pupil.tutor, not pupil.tutor.is_pretrained
    if is_fresh:
        _start_afresh(net, tutor, tutor.seed)
        share = REWINDING / (options.rounds + LAST_ROUND)
        tutor.teach(net, options, budget.within(share * budget.left), share, is_fresh)
    early = {name: value.clone() for name, value in net.state_dict().items()}
    for done, (share, turn) in enumerate(_rounds(options.rounds + 1, budget)):
        if done:
            _thin(net, options.keep ** (1 / options.rounds))
            masks = [weight != 0 for weight in matrices(net)]
            net.load_state_dict(early)
            if options.restart == "fresh" and done == options.rounds:
                _start_afresh(net, tutor, tutor.seed + 1)
            for weight, mask in zip(matrices(net), masks, strict=True):
                weight.data.mul_(mask)
        tutor.teach(net, options, turn, share, is_fresh)
    return pupil.having(net)


def without_neurons(options: Pruning, pupil: Pupil, budget: Budget) -> Pupil:
    import torch_pruning

    net, tutor = pupil.copy(), pupil.tutor
    importance = torch_pruning.importance.GroupTaylorImportance()
    for share, turn in _rounds(options.rounds, budget):
        groups = neuron_groups(net, tutor)
        scores = [0.0] * len(groups)
        for rows in tutor.samples(WINDOWS_JUDGED, WINDOWS_JUDGED // 3):
            net.zero_grad()
            with tutor.hardware.computing():
                loss = tutor.loss(Retraining(hard=1), net, rows)
            loss.backward()
            scores = [
                so_far + importance(group) for so_far, group in zip(scores, groups, strict=True)
            ]
        for group, score in zip(groups, scores, strict=True):
            order = torch.as_tensor(score).argsort(descending=True)
            group.prune(order[fewer(len(order), options.keep ** (1 / options.rounds)) :].tolist())
        tutor.teach(tutor.placed(net), options, turn, share)
    return pupil.having(net)


def neuron_groups(net: Any, tutor: Tutor) -> list[Any]:
    """Each is a layer's neurons, with all that must go when one of them does.

    A net with layer norms loses only hidden units: its heads and its main width have fixed sizes.
    """
    import torch_pruning

    if any(isinstance(each, Maxout | nn.RNNBase) for each in net.modules()):
        raise FitwrightError("Maxout and recurrent layers keep their neurons. Try prune-weights.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of loose weights, which it handles
        inputs = tutor.inputs(next(tutor.samples(2, 2)))
        graph = torch_pruning.DependencyGraph().build_dependency(
            net, inputs, lambda net, x: net(*x)
        )
    layers = weighty_layers(net)
    has_fixed_sizes = any(isinstance(each, nn.LayerNorm) for each in net.modules())

    def is_free(group: Any) -> bool:
        touched = [each.dep.target.module for each in group if each.dep.target.module in layers]
        return not has_fixed_sizes or (
            len(touched) == 2 and len(touched[0].weight) == touched[1].weight.shape[1]
        )

    if not (groups := list(filter(is_free, graph.get_all_groups(ignored_layers=layers[-1:])))):
        raise FitwrightError(
            "This network has no neurons that can go. Try prune-weights or distill."
        )
    return groups


def fewer(count: int, share: float) -> int:
    """Processors work on eight channels at a time."""
    step = 8 if count * share >= 48 else 1
    return min(count, max(1, step * round(count * share / step)))


def _rounds(count: int, budget: Budget) -> Iterator[tuple[float, Budget]]:
    """For each, its share of the epochs, and its time."""
    sizes = [1] * (count - 1) + [LAST_ROUND]
    for done, size in enumerate(sizes):
        yield size / sum(sizes), budget.within(budget.left * size / sum(sizes[done:]))


@torch.no_grad()
def _thin(net: nn.Module, keep: float) -> None:
    """A weight scores its square over the sum of the squares that are at least as large."""
    weights, scores = matrices(net), []
    for weight in weights:
        squares, order = weight.flatten().square().sort(descending=True)
        shares = squares / squares.cumsum(0).clamp(min=1e-30)
        scores.append(torch.empty_like(shares).scatter(0, order, shares).view(weight.shape))
    alive = torch.cat([each[each > 0] for each in scores])
    least = alive[:: 1 + len(alive) // MOST_SORTED].quantile(1 - keep)
    for weight, own in zip(weights, scores, strict=True):
        weight.mul_(own >= least)


def _start_afresh(net: nn.Module, tutor: Tutor, seed: int) -> None:
    with tutor.hardware.own_randomness(seed):
        for layer in net.modules():
            if not isinstance(layer, nn.Embedding):
                getattr(layer, "reset_parameters", lambda: None)()
