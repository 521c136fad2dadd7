"""A linear model on frozen features, with its penalty chosen on every fold."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torch import nn

from fitwright.core.arrays import Matrix, Rows
from fitwright.core.budget import Budget, workers
from fitwright.learners.judging import Tally
from fitwright.learners.media.course import Course, Taught, judged
from fitwright.learners.media.frozen import Frozen
from fitwright.learners.media.network import Network
from fitwright.learners.media.options import Probe
from fitwright.learners.tables.forms import Linear
from fitwright.learners.tables.methods.linear import penalised_path
from fitwright.learners.tables.run import Validation
from fitwright.metrics.links import activate

PENALTIES = (30_000, 8000, 2000, 500, 120, 30, 8, 2, 0.5)
PASSES = 1.12  # over the rows, in a probe's time: the rest is for the linear model
SECONDS_PER_PRODUCT = 4e-8  # of a row, a feature and an output, over all folds and penalties
SIDE_SHARE = 0.5  # of the features' whole variance, that the other columns are scaled up to


def probed(options: Probe, course: Course, budget: Budget) -> Taught:
    frozen = Frozen.of(options, course, budget, PASSES)
    each = frozen.seconds_for_a_row
    products = frozen.features(course.order[:1]).size * max(course.lesson.y.shape[1], 4)
    solving = SECONDS_PER_PRODUCT * products * len(course.folds) / 6
    allowed = (budget.left - course.seconds_for_later(each, budget)) * each / (each + solving)
    return on_features(frozen, options, Budget(allowed), course.train)


def on_features(frozen: Frozen, options: Probe, budget: Budget, train: Rows) -> Taught:
    """`budget` is for taking the features. The final head learns from those of `train`."""
    rows, is_interrupted = frozen.extract(options.examples, budget)
    course, lesson = frozen.course.among(rows), frozen.course.lesson
    validation = Validation.of(lesson, course.folds, None)

    def design(rows: Rows) -> Matrix:
        return np.hstack([frozen.features(rows), course.side[rows]])

    known = np.sort(rows)
    x, scale = design(known), _scale(design(course.train), course.side.shape[1])

    alphas = [options.alpha] if options.alpha else list(PENALTIES)
    # A given penalty is reached along the same path, so that a recipe ends where its fit did. One
    # more at the end keeps even the first from being solved as a lone one.
    stronger = [alpha for alpha in PENALTIES if alpha > alphas[0]]
    whole_path = [*stronger, *alphas, alphas[-1]]

    def path(rows: Rows) -> Iterator[Linear]:
        for form in penalised_path(
            x[known.searchsorted(rows)] * scale, lesson.take(rows), whole_path
        ):
            yield Linear(form.weights * scale[:, None], form.bias)

    trainings = [*(fold.train for fold in course.folds), np.intersect1d(train, rows)]
    paths = [islice(path(rows), len(stronger), None) for rows in trainings]
    held_out = [x[known.searchsorted(fold.valid)] for fold in course.folds]
    tally, stale, solving = Tally(validation.parts), 0, Budget(math.inf)
    with workers() as pool:
        for alpha in alphas:
            forms = list(pool.map(next, paths))
            pairs = zip(forms, held_out, strict=False)
            predicted = activate(lesson.link, np.vstack([form(part) for form, part in pairs]))
            stale += 1
            if tally.add(predicted, judged(predicted, validation)):
                best, stale = (forms, predicted, alpha), 0
            if stale == 2:
                break
    (first, *_, final), predicted, alpha = best
    is_cut = len(rows) < len(frozen.course.order)
    return Taught(
        "probe",
        replace(frozen.settled(options), examples=len(rows) if is_cut else None, alpha=alpha),
        course,
        headed(frozen.net, final),
        predicted,
        tally.unflattered,
        lambda rows: activate(lesson.link, first(design(rows))),
        frozen.seconds_for_a_row,
        notes=(f"The features of only {len(rows):,} examples were taken.",) * is_cut,
        is_interrupted=is_interrupted,
        seconds_again=solving.spent / 2,
        is_cut_short=is_cut and not options.examples,
    )


def headed(net: Network, form: Linear) -> Network:
    """The same body, under that linear model."""
    head = nn.utils.skip_init(nn.Linear, *form.weights.shape)
    head.load_state_dict({"weight": torch.tensor(form.weights.T), "bias": torch.tensor(form.bias)})
    return Network(net.blueprint, net.body, head).to(next(net.body.parameters()).device).eval()


def _scale(x: Matrix, side: int) -> Matrix:
    """Features get about equal spreads; one that hardly varies is not blown up."""
    width = x.shape[1] - side
    spreads = x[:, :width].std(axis=0)
    beside = x[:, width:].var(axis=0).sum() + 1e-6
    return np.append(
        1 / (spreads + 0.2 * spreads.mean() + 1e-12), [(SIDE_SHARE * width / beside) ** 0.5] * side
    ).astype(np.float32)
