"""The columns that matter: how much held-out loss rises when each is shuffled."""

import heapq
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fitwright.core.budget import cores
from fitwright.data.schema import Column
from fitwright.metrics.losses import Loss
from fitwright.model.model import Predictor
from fitwright.verbs.search.pacing import seconds_for_a_row
from fitwright.verbs.search.problem import Problem

FEWEST_ROWS, MOST_ROWS = 64, 1000
FIRST_GROUPS = 32
SPLITS = 16  # each halves two groups


def importance(
    problem: Problem, first_fold: Predictor, pool: ThreadPoolExecutor, seconds: float
) -> dict[str, float]:
    """On a wide table, groups of columns are shuffled, and those that matter most are halved."""
    validation, inputs = problem.validation, problem.schema.inputs
    held_out = validation.lessons[0].held_out
    assert held_out is not None
    groups = [inputs[start::FIRST_GROUPS] for start in range(min(len(inputs), FIRST_GROUPS))]
    shuffles = len(groups) + min(4 * SPLITS, 2 * (len(inputs) - len(groups)))
    affordable = seconds * cores() / 1.5 / shuffles / seconds_for_a_row(first_fold, held_out)
    rows = np.random.default_rng(0).permutation(len(held_out))
    rows = rows[: int(np.clip(affordable, FEWEST_ROWS, MOST_ROWS))]
    features, donors = held_out.take(rows), held_out.take(np.roll(rows, 1))
    loss = Loss(validation.loss.objective, validation.loss.truth[rows])

    def loss_without(columns: Sequence[Column]) -> float:
        shuffled = problem.schema.mixed(features, donors, columns)
        total = float(loss(first_fold(shuffled)) @ validation.weight[rows])
        return math.sqrt(total) if loss.objective == "squared" else total

    usual = loss_without([]) + 1e-12
    rises: dict[str, float] = {}
    pending: list[tuple[float, str, list[Column]]] = []
    for _ in range(1 + SPLITS):
        for group, shuffled in zip(groups, pool.map(loss_without, groups), strict=True):
            if (rise := shuffled / usual - 1) > 5e-4:
                if len(group) == 1:
                    rises[group[0].name] = rise
                else:
                    heapq.heappush(pending, (-rise, group[0].name, group))
        largest = [heapq.heappop(pending)[2] for _ in pending[:2]]
        groups = [group[side::2] for group in largest for side in (0, 1)]
    return dict(sorted(rises.items(), key=lambda item: -item[1]))
