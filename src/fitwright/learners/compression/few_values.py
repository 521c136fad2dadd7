"""Layers whose weights take only a few values, and so need few bits each."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from fitwright.core.budget import Budget
from fitwright.core.errors import FitwrightError
from fitwright.learners.compression.options import Clustering, Retraining
from fitwright.learners.compression.tutor import Pupil, weighty_layers

MOST_CLUSTERED = 5000  # weights of a layer that k-means looks at


class Signs(nn.Module):
    """The gradient passes straight through to the real weights behind the signs."""

    def forward(self, weight: Tensor) -> Tensor:
        size = weight.detach().abs().sum() / weight.count_nonzero().clamp(min=1)
        return size * weight.detach().sign() + (weight - weight.detach())


class Shared(nn.Module):
    """The layer's own parameter becomes its few values. Zeros stay zero."""

    places: Tensor

    def __init__(self, weight: Tensor, count: int) -> None:
        from sklearn.cluster import KMeans

        super().__init__()
        alive = weight.detach()[weight != 0].cpu().double()
        some = alive[:: 1 + len(alive) // MOST_CLUSTERED, None].numpy()
        values = np.unique(some)
        if len(values) > count:  # an even start keeps the rare large weights, which matter most
            start = np.linspace(some.min(), some.max(), count)[:, None]
            values = np.sort(KMeans(count, init=start, n_init=1).fit(some).cluster_centers_[:, 0])
        self.values = torch.tensor(values).to(weight)
        nearest = torch.bucketize(
            weight.detach().contiguous(), (self.values[1:] + self.values[:-1]) / 2
        )
        self.register_buffer("places", (1 + nearest) * (weight != 0))

    def right_inverse(self, weight: Tensor) -> Tensor:
        return self.values.clone()

    def forward(self, values: Tensor) -> Tensor:
        chosen = nn.functional.pad(values, (1, 0)).index_select(0, self.places.flatten())
        return chosen.view(self.places.shape)


def binary(options: Retraining, pupil: Pupil, budget: Budget) -> Pupil:
    """The first and the last layer are small and sensitive, and stay as they are."""
    net = pupil.copy()
    if not (layers := weighty_layers(net)[1:-1]):
        raise FitwrightError("This network has no inner layers. Try weight-clustering.")
    return _trained(net, layers, lambda weight: Signs(), options, pupil, budget)


def clustered(options: Clustering, pupil: Pupil, budget: Budget) -> Pupil:
    net = pupil.copy()
    for words in (layer for layer in net.modules() if isinstance(layer, nn.Embedding)):
        shared = Shared(words.weight, options.clusters)
        words.weight.requires_grad_(False).copy_(shared(shared.values))
    layers = weighty_layers(net)
    return _trained(net, layers, lambda w: Shared(w, options.clusters), options, pupil, budget)


def _trained(
    net: nn.Module,
    layers: Sequence[Any],
    form: Callable[[Tensor], nn.Module],
    options: Retraining,
    pupil: Pupil,
    budget: Budget,
) -> Pupil:
    for layer in layers:
        parametrize.register_parametrization(layer, "weight", form(layer.weight), unsafe=True)
    pupil.tutor.teach(net, options, budget)
    for layer in layers:
        parametrize.remove_parametrizations(layer, "weight")
    return pupil.having(net)
