"""How much picking the best of several candidates flatters its validation score."""

from collections.abc import Iterator, Sequence

import numpy as np

from fitwright.core.arrays import Array, Matrix
from fitwright.model.diagnosis import Finding
from fitwright.report.blocks import rough
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.lab import Trial


def flattery(
    case: Case, losses: Matrix, weight: Array, rows: int, what: str, measure: str
) -> Finding:
    """By how much the best of several candidates' validation losses understates its true loss.

    `losses` has a row for each candidate and a column for each block of held-out rows. The winner
    is picked on a bootstrap sample of blocks and scored on the rest (Tsamardinos et al., 2018).
    """
    drawn = np.random.default_rng(0).poisson(size=(400, len(weight)))
    drawn = drawn[drawn.any(axis=1) & ~drawn.all(axis=1)]
    winners = ((drawn * weight) @ losses.T).argmin(axis=1)
    left_out = (drawn == 0) * weight
    means = losses @ weight / weight.sum()
    regret = ((losses[winners] - losses[means.argmin()]) * left_out).sum(axis=1) / left_out.sum(
        axis=1
    )
    estimate = max(float(regret.mean()), 0.0) if len(regret) else 0.0
    figures = {"candidates": len(losses), "flattery": estimate}
    sentence = (
        f"Picking the best of {len(losses)} {what} flatters the winner's {measure} of "
        f"{rough(abs(means.min()))} by about {rough(estimate)}."
    )
    if estimate < 1e-3 * abs(means.min()):
        sentence = f"Picking the best of {len(losses)} {what} hardly flatters the winner."
    if case.target.task == "classify":
        figures["hoeffding"] = bound = float(np.sqrt(np.log(2 * len(losses) / 0.05) / (2 * rows)))
        sentence += (
            f" For error rates, Hoeffding's bound puts every candidate within {100 * bound:.1f} "
            "points of its true rate, with 95% confidence."
        )
    return Finding("flattery", sentence, figures=figures)


def flattery_of(trials: Sequence[Trial]) -> Iterator[Finding]:
    if len(trials) < 2:
        return
    shortest = min(trials, key=lambda trial: len(trial.fits))
    case, rows = shortest.case, shortest.rows
    units = np.unique(case.splitter.units[rows], return_inverse=True)[1]
    blocks = units % 500
    weight = np.bincount(blocks, case.weight[rows])
    losses = [
        np.bincount(blocks, t.beside(shortest).losses * case.weight[rows]) / weight for t in trials
    ]
    yield flattery(case, np.array(losses), weight, units.max() + 1, "models tried", case.measure)
