"""Signs of why a training stalled. A sign is only a suspicion until its remedy has helped."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fitwright.core.arrays import Array
from fitwright.core.budget import Budget
from fitwright.model.diagnosis import Picture
from fitwright.report.blocks import rough
from fitwright.verbs.diagnose.evidence import bars
from fitwright.verbs.diagnose.networks.curvature import curvature, escape
from fitwright.verbs.diagnose.networks.specimen import RATES, Specimen

# A cause can bring on the signs that follow it here, but seldom those before it.
CAUSES = (
    "loss-pairing",
    "missing-inputs",
    "unscaled-inputs",
    "unscaled-target",
    "saddle",
    "exploding-gradients",
    "dead-units",
    "vanishing-gradients",
    "minimum",
    "learning-rate-high",
    "valley",
    "learning-rate-low",
    "nan-loss",
)
FAINT, HUGE, STILL = 1e-3, 1e3, 1e-5  # gradients: against the last layer's, and in themselves
MOSTLY = 0.6  # of a layer's units
LAYERS_DRAWN = 12


@dataclass(frozen=True)
class Sign:
    cause: str
    sentence: str
    picture: Picture | None = None
    figures: dict[str, float] = field(default_factory=dict)
    advice: Any = None  # what a remedy needs: a step size, or a step away from a saddle


def signs_of(specimen: Specimen, budget: Budget) -> Iterator[Sign]:
    """The quick measurements come first."""
    at_start = specimen.lengths(specimen.start)
    # A gradient that is NaN while the signal is of ordinary size is the loss's doing, or a gap's.
    if all(map(math.isfinite, at_start.values())) or specimen.loudest(specimen.start) > HUGE**2:
        yield from _gradients(at_start)
    yield from _dead_units(specimen)
    if specimen.end is None:
        yield Sign("nan-loss", "The loss became NaN or infinite.")
    elif at_start and math.hypot(*specimen.lengths(specimen.end).values()) < STILL:
        yield from _critical_point(specimen)
    elif at_start and budget.left > 0:
        yield from _valley(specimen, math.hypot(*at_start.values()))
    if budget.left > 0 and (losses := specimen.range_test(budget)) is not None:
        yield from _step_size(losses, specimen.rate)


def _by_layer(title: str, values: dict[str, float]) -> Picture:
    names = list(values)
    shown = [
        names[at] for at in np.unique(np.linspace(0, len(names) - 1, LAYERS_DRAWN).astype(int))
    ]
    return bars(
        title, shown, layers=np.nan_to_num([values[name] for name in shown], nan=1e38, posinf=1e38)
    )


def _gradients(lengths: dict[str, float]) -> Iterator[Sign]:
    if not lengths:
        return
    first, last = next(iter(lengths)), next(reversed(lengths))
    picture = _by_layer("Length of the gradient at the start", lengths)
    figures = {"first_layer": lengths[first], "last_layer": lengths[last]}
    longest = max(lengths, key=lambda name: np.nan_to_num(lengths[name], nan=np.inf))
    if not lengths[longest] < HUGE:
        size = (
            f"has length {rough(lengths[longest])}" if lengths[longest] < math.inf else "overflows"
        )
        sentence = f"Gradients explode: at the start, that of layer {longest} {size}."
        yield Sign("exploding-gradients", sentence, picture, figures)
    elif lengths[first] < FAINT * lengths[last] or (
        len(lengths) > 2 and 0 < lengths[longest] < FAINT
    ):
        sentence = (
            f"Gradients vanish: at the start, the first layer's has length {rough(lengths[first])} "
            f"and the last layer's {rough(lengths[last])}."
        )
        yield Sign("vanishing-gradients", sentence, picture, figures)


def _dead_units(specimen: Specimen) -> Iterator[Sign]:
    """Units that die in training are mostly the victims of another cause."""
    for net, when in ((specimen.start, "from the start"), (specimen.end, "after training")):
        shares = {} if net is None else specimen.dead_shares(net)
        if shares and shares[layer := max(shares, key=shares.__getitem__)] >= MOSTLY:
            sentence = (
                f"{shares[layer]:.0%} of the units that feed layer {layer} are dead {when}: "
                "zero for every row."
            )
            figures = {"dead": shares[layer], "in_training": float(net is specimen.end)}
            yield Sign("dead-units", sentence, _by_layer("Share of dead inputs", shares), figures)
            return


def _critical_point(specimen: Specimen) -> Iterator[Sign]:
    assert specimen.end is not None
    if not (found := curvature(specimen.end, specimen.loss)):
        return
    figures = {"least_eigenvalue": found.least, "greatest_eigenvalue": found.greatest}
    sentence = (
        "Training rests where the gradient is zero. The Hessian's eigenvalues there run from "
        f"{rough(found.least)} to {rough(found.greatest)}, so "
    )
    if found.is_saddle:
        step = escape(specimen.end, specimen.loss, found)
        yield Sign("saddle", sentence + "it is a saddle, with a way down.", None, figures, step)
    else:
        yield Sign(
            "minimum", sentence + "nothing curves down: a minimum, or a plateau.", None, figures
        )


def _valley(specimen: Specimen, first_length: float) -> Iterator[Sign]:
    cosine, length = specimen.bouncing()
    if cosine < -0.5 and length > 0.1 * first_length:
        sentence = (
            f"Training bounces across a valley: the gradient stays large ({rough(length)}, from "
            f"{rough(first_length)} at first) and turns round at each step (cosine {cosine:.2f})."
        )
        yield Sign("valley", sentence, None, {"cosine": cosine, "gradient": length})


def _step_size(losses: Array, rate: float) -> Iterator[Sign]:
    if not np.isfinite(losses[0]) or (fall := losses[0] - losses.min()) < 0.02 * abs(losses[0]):
        return
    limit = RATES[losses.argmin()]
    starts = RATES[np.argmax(losses < losses[0] - 0.1 * fall)]  # where the loss begins to fall
    advice = float(f"{math.sqrt(starts * limit):.1g}")
    shown = np.minimum(losses, losses[0] + abs(losses[0])).clip(0)[::-3][::-1]
    labels = [
        f"{each:.0e}".replace("e-0", "e-").replace("e+0", "e")
        for each in RATES[: len(losses)][::-3][::-1]
    ]
    picture = Picture(
        "Loss as the learning rate rises", tuple(labels), {"loss": tuple(shown.tolist())}, True
    )
    figures = {"learning_rate": rate, "falls_from": float(starts), "falls_until": float(limit)}
    seen = f"in a range test, the loss falls between {starts:.1g} and {limit:.1g}"
    if rate >= 0.7 * limit:
        yield Sign(
            "learning-rate-high",
            f"The learning rate of {rate:g} is too high: {seen}.",
            picture,
            figures,
            advice,
        )
    elif rate < starts / 8:
        yield Sign(
            "learning-rate-low",
            f"The learning rate of {rate:g} is too low: {seen}.",
            picture,
            figures,
            advice,
        )
