"""What more rows would buy, and how much of the loss is variance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fitwright.core.arrays import Array
from fitwright.metrics.links import activate, scores_of
from fitwright.model.diagnosis import Experiment, Finding
from fitwright.report.blocks import rough
from fitwright.verbs.diagnose.evidence import bars, paired
from fitwright.verbs.diagnose.lab import Lab, Trial, training_and_unseen


@dataclass(frozen=True)
class Halving:
    """The model trained on each of two halves of every fold's rows."""

    whole: Trial
    halves: tuple[Trial, Trial]

    @staticmethod
    def of(lab: Lab, base: Trial) -> "Halving | None":
        one, other = (lab.on_part(base, part, 2) for part in (0, 1))
        if not (one and other):
            return None
        return Halving(base.beside(one).beside(other), (one.beside(other), other.beside(one)))

    @property
    def experiment(self) -> Experiment:
        whole, halved = self.whole, (self.halves[0].losses + self.halves[1].losses) / 2
        description = "The same folds, from half the rows to all."
        return paired(whole.case, description, whole.rows, halved, whole.losses)


def curve_findings(lab: Lab, base: Trial) -> Iterator[Finding]:
    if not (halving := Halving.of(lab, base)):
        return
    smaller = (lab.on_part(halving.whole, 0, parts) for parts in (8, 4))
    points = [*filter(None, smaller), halving.halves[0], halving.whole]
    shortest = min(points, key=lambda trial: len(trial.fits))
    if len(points) > 2:
        yield _learning_curve([trial.beside(shortest) for trial in points], halving.experiment)
    yield _bias_and_variance(halving)


def _learning_curve(points: list[Trial], experiment: Experiment) -> Finding:
    case = points[0].case
    sizes = np.array([len(trial.fits[0].fold.train) for trial in points])
    losses = np.array([trial.loss for trial in points])
    now, doubled = _power_law(sizes, losses, np.array([1, 2]) * len(case.train))
    buys = 1 - doubled / now if now else 0.0
    outlook = f"cut {case.measure} by about {buys:.0%}" if buys >= 0.01 else "buy next to nothing"
    title = f"{case.measure.capitalize()} by training rows"
    picture = training_and_unseen(title, [f"{size:,}" for size in sizes], points)
    return Finding(
        "learning-curve",
        f"If the learning curve holds, twice the data would {outlook}.",
        experiment=experiment,
        picture=replace(picture, is_line=True),
        figures={"gain_from_doubling": buys},
    )


def _power_law(sizes: Array, losses: Array, at: Array) -> list[float]:
    """The least-squares curve a + b / size^c with a and b at least 0."""
    from scipy.optimize import nnls

    unit, fits = losses[-1] or 1.0, []
    for power in np.linspace(0.1, 1.5, 29):
        terms = np.column_stack([np.ones(len(sizes)), (sizes / sizes[-1]) ** -power])
        trust = np.sqrt(sizes / sizes[-1])  # small samples vary more
        (floor, slope), misfit = nnls(terms * trust[:, None], losses / unit * trust)
        fits.append((misfit, (unit * (floor + slope * (at / sizes[-1]) ** -power)).tolist()))
    return min(fits)[1]  # type: ignore[no-any-return]


def _bias_and_variance(halving: Halving) -> Finding:
    """Averaging two models of independent samples removes half of their variance."""
    one, other = halving.halves
    case, link = one.case, one.case.target.link
    average = activate(
        link, (scores_of(link, one.predicted) + scores_of(link, other.predicted)) / 2
    )
    loss = (one.loss + other.loss) / 2
    variance = float(np.clip(2 * (loss - case.loss(one.rows, average)), 0, loss))
    share = variance / loss if loss else 0.0
    return Finding(
        "bias-and-variance",
        f"Trained on separate halves of the rows, {share:.0%} of its {case.measure} of "
        f"{rough(loss)} is variance: it changes with the sample. The rest is bias and noise.",
        picture=bars(
            case.measure.capitalize(),
            ("variance", "bias and noise"),
            loss=(variance, loss - variance),
        ),
        figures={"variance": variance, "bias_and_noise": loss - variance},
    )
