"""Choosing the blend: greedy weights, then the simplest model that ties with them."""

import numpy as np

from fitwright.core.arrays import Array
from fitwright.metrics.losses import Loss

STEPS = 20
NEGLIGIBLE = 0.001  # a relative difference in loss that nobody would pay for


def greedy_shares(digests: Array, loss: Loss, weight: Array) -> Array:
    """Caruana's ensemble selection: add, with repeats, whichever candidate helps the mean most."""
    weight = weight.astype(np.float32)
    total, counts = np.zeros_like(digests[0]), np.zeros(len(digests))
    best, shares = np.inf, counts
    for size in range(1, STEPS + 1):
        losses = loss.of_digests((total + digests) * np.float32(1 / size)) @ weight
        chosen = losses.argmin()
        total += digests[chosen]
        counts[chosen] += 1
        if losses[chosen] < best or size == 1:
            best, shares = losses[chosen], counts / size
    return shares


def simplified(shares: Array, sizes: Array, digests: Array, loss: Loss, weight: Array) -> Array:
    """The smallest single model that ties with the blend, or else the blend without dead weight.

    Two models tie if they differ by less than one paired standard error, and by little enough to
    be luck in the choice of shares.
    """
    weight = weight / weight.sum()

    def row_losses(shares: Array) -> Array:
        return loss.of_digests(np.tensordot(shares.astype(np.float32), digests, 1))

    reference = row_losses(shares)
    little = max(NEGLIGIBLE, 1 / len(weight)) * (reference @ weight)

    def ties(other: Array) -> bool:
        excess = row_losses(other) - reference
        mean = excess @ weight
        return bool(mean <= min(little, np.sqrt(np.square((excess - mean) * weight).sum())) + 1e-12)

    by_size = np.argsort(sizes, kind="stable")
    for alone in np.eye(len(shares))[by_size]:
        if sizes @ alone <= sizes @ (shares > 0) and ties(alone):
            return np.asarray(alone)
    for member in by_size[::-1]:
        rest = np.where(np.arange(len(shares)) == member, 0, shares)
        if shares[member] and rest.any() and ties(rest / rest.sum()):
            shares = rest / rest.sum()
    return shares
