"""Choosing the blend: the best shares, then the simplest model that ties with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.metrics.links import activate, cross_entropy, scores_of
from fitwright.metrics.losses import Loss

STEPS = 20
CAUTION = 10  # how strongly doubt about the loss favours spreading the shares
NEGLIGIBLE = 0.0015  # a relative difference in loss that nobody would pay for
PRICE_OF_HALVING = 0.005  # the relative rise in loss that halving the prediction cost is worth
COST_OF_READING = 500_000  # what every model pays, in the units of the candidates' costs
MOST_SCORES = 100_000  # of one member; a handful of shares need no more


@dataclass(frozen=True)
class Proposal:
    shares: Array
    row_losses: Callable[[Array], Array]  # under any shares
    weight: Array  # of those rows


def some_of(rows: Rows, outputs: int) -> Rows:
    return np.random.default_rng(0).permutation(rows)[: max(1000, MOST_SCORES // outputs)]


def _doubt(digests: Array, loss: Loss, weight: Array) -> float:
    """A relative penalty on the sum of squared shares.

    Where a few outliers decide a squared error, a candidate may lead by luck on those rows alone.
    """
    if loss.objective != "squared":
        return 0.0
    losses = loss.of_digests(np.median(digests, axis=0)) * weight.astype(float)
    wildness = losses.var() / (losses.mean() ** 2 + 1e-300)  # 2 if the errors are Gaussian
    return float(np.clip(CAUTION * (wildness - 4) / len(losses), 0, 0.2))


def greedy_shares(digests: Array, loss: Loss, weight: Array) -> Array:
    """Caruana's ensemble selection: add, with repeats, whichever candidate helps the mean most."""
    weight, doubt = (weight / weight.sum()).astype(np.float32), _doubt(digests, loss, weight)
    total, counts = np.zeros_like(digests[0]), np.zeros(len(digests))
    best, shares = np.inf, counts
    for size in range(1, STEPS + 1):
        losses = loss.of_digests((total + digests) * np.float32(1 / size)) @ weight
        losses = losses * (1 + doubt * (counts @ counts + 2 * counts + 1) / size**2)
        chosen = losses.argmin()
        total += digests[chosen]
        counts[chosen] += 1
        if losses[chosen] < best or size == 1:
            best, shares = losses[chosen], counts / size
    return shares


def by_averaging(members: Sequence[Matrix], loss: Loss, weight: Array, rows: Rows) -> Proposal:
    digests = np.stack([loss.digest(predicted)[rows] for predicted in members])
    doubt = _doubt(digests, loss, weight[rows])

    def row_losses(shares: Array) -> Array:
        losses = loss.of_digests(np.tensordot(shares.astype(np.float32), digests, 1))
        return np.asarray(losses * (1 + doubt * shares @ shares))

    return Proposal(greedy_shares(digests, loss, weight[rows]), row_losses, weight[rows])


def by_multiplying(members: Sequence[Matrix], loss: Loss, weight: Array, rows: Rows) -> Proposal:
    """For many classes: shares of the log probabilities, so any member can rule a class out."""
    from scipy.optimize import minimize

    rows = some_of(rows, loss.truth.shape[1])
    scores = np.stack([scores_of("softmax", predicted[rows]) for predicted in members])
    flat, kept = scores.reshape(len(members), -1), Loss("softmax", loss.truth[rows])
    weight = (weight[rows] / weight[rows].mean()).astype(np.float32)

    def pooled(powers: Array) -> Matrix:
        return np.asarray(powers.astype(np.float32) @ flat).reshape(kept.truth.shape)

    def objective(powers: Array) -> tuple[float, Array]:
        total, gradient = cross_entropy("softmax", pooled(powers), kept.truth, weight)
        return total + 5 * powers @ powers, flat @ gradient.ravel() + 10 * powers

    start, bounds = np.full(len(members), 1 / len(members)), [(0, 10)] * len(members)
    powers = minimize(objective, start, jac=True, bounds=bounds, tol=1e-5).x
    powers = powers if powers.any() else start
    return Proposal(
        powers / powers.sum(),
        lambda shares: kept(activate("softmax", pooled(shares * powers.sum()))),
        weight,
    )


def simplified(proposal: Proposal, costs: Array) -> Array:
    """The cheapest single model that ties with the blend, or else the blend without dead weight.

    Two models tie if they differ by less than one paired standard error, and by no more than luck
    in the choice of shares, or the saving in prediction cost, can excuse.
    """
    shares, weight = proposal.shares, proposal.weight / proposal.weight.sum()
    reference = proposal.row_losses(shares)

    def cost(shares: Array) -> float:
        return float(costs @ (shares > 0)) + COST_OF_READING

    def ties(other: Array) -> bool:
        excess = proposal.row_losses(other) - reference
        mean = excess @ weight
        noise = np.sqrt(np.square((excess - mean) * weight).sum())
        saving = PRICE_OF_HALVING * np.log2(cost(proposal.shares) / cost(other))
        excused = max(NEGLIGIBLE, 1 / len(weight), saving) * (reference @ weight)
        return bool(mean <= min(excused, noise) + 1e-12)

    for alone in np.eye(len(shares))[np.argsort(costs, kind="stable")]:
        if cost(alone) <= cost(shares) and ties(alone):
            return np.asarray(alone)
    for member in np.argsort(shares / (costs + 1), kind="stable"):  # the worst value goes first
        rest = np.where(np.arange(len(shares)) == member, 0, shares)
        if shares[member] and rest.any() and ties(rest / rest.sum()):
            shares = rest / rest.sum()
    return shares
