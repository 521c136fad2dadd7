"""A linear model on frozen features, with its penalty chosen on every fold."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import cast

import numpy as np
import torch
from torch import nn

from fitwright.core.arrays import Matrix, Rows
from fitwright.core.budget import Budget, workers
from fitwright.learners.course import Taught, judged
from fitwright.learners.extractor import FEWEST_ROWS, Extractor
from fitwright.learners.judging import Tally
from fitwright.learners.options import Probe
from fitwright.learners.tables.forms import Linear
from fitwright.learners.tables.methods.linear import penalised_path
from fitwright.learners.tables.run import Validation
from fitwright.metrics.links import activate

PENALTIES = (30_000, 8000, 2000, 500, 120, 30, 8, 2, 0.5)
PASSES = 1.12  # over the rows, in a probe's time: the rest is for the linear model
SECONDS_PER_PRODUCT = 4e-8  # of a row, a feature and an output, over all folds and penalties
START_SHARE, MOST_TO_START = 0.15, 6000  # of the time, and examples, before fine-tuning
SIDE_SHARE = 0.5  # of the features' whole variance, that the other columns are scaled up to


def probed(frozen: Extractor, options: Probe, budget: Budget) -> Taught:
    course, each = frozen.course, frozen.seconds_for_a_row
    products = frozen.features(course.order[:1]).size * max(course.lesson.y.shape[1], 4)
    solving = SECONDS_PER_PRODUCT * products * len(course.folds) / 6
    allowed = (budget.left - course.seconds_for_later(each, budget)) * each / (each + solving)
    return on_features(frozen, options, Budget(allowed), course.train)


def head_start(name: str, frozen: Extractor, options: Probe, budget: Budget) -> Taught:
    """A probe to fine-tune from, since a random head would wreck the features at first. It must
    not see the held-out rows, so the first fold's training rows are all that it gets."""
    course, fold = frozen.course, frozen.course.folds[0]

    def count() -> int:
        affordable = (
            START_SHARE * budget.left / frozen.seconds_for_a_row * course.hardware.processes
        )
        wished = max(affordable, len(frozen.known), min(100, 3 * affordable), FEWEST_ROWS)
        return int(min(wished, MOST_TO_START))

    examples = options.examples or course.journal.decide(f"examples for {name}", count)
    alone = replace(frozen, course=replace(course, folds=[fold]))
    return on_features(alone, replace(options, examples=examples), Budget(math.inf), fold.train)


def on_features(frozen: Extractor, options: Probe, budget: Budget, train: Rows) -> Taught:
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
        frozen.headed(_as_layer(final)).to(course.hardware.device).eval(),
        predicted,
        tally.unflattered,
        lambda rows: activate(lesson.link, first(design(rows))),
        frozen.seconds_for_a_row,
        notes=(f"The features of only {len(rows):,} examples were taken.",) * is_cut,
        is_interrupted=is_interrupted,
        seconds_again=solving.spent / 2,
        is_cut_short=is_cut and not options.examples,
    )


def _as_layer(form: Linear) -> nn.Linear:
    head = nn.utils.skip_init(nn.Linear, *form.weights.shape)
    head.load_state_dict({"weight": torch.tensor(form.weights.T), "bias": torch.tensor(form.bias)})
    return cast(nn.Linear, head)


def _scale(x: Matrix, side: int) -> Matrix:
    """Features get about equal spreads; one that hardly varies is not blown up."""
    width = x.shape[1] - side
    spreads = x[:, :width].std(axis=0)
    beside = x[:, width:].var(axis=0).sum() + 1e-6
    return np.append(
        1 / (spreads + 0.2 * spreads.mean() + 1e-12), [(SIDE_SHARE * width / beside) ** 0.5] * side
    ).astype(np.float32)
