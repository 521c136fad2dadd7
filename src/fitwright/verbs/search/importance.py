"""The columns that matter: how much held-out loss rises when each is shuffled."""

import heapq
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fitwright.core.budget import Budget
from fitwright.data.schema import Column
from fitwright.metrics.losses import Loss
from fitwright.model.model import Predictor
from fitwright.verbs.search.problem import Problem

MOST_ROWS = 500
FIRST_GROUPS = 32
MOST_SPLITS = 24


def importance(
    problem: Problem, first_fold: Predictor, pool: ThreadPoolExecutor, budget: Budget
) -> dict[str, float]:
    """On a wide table, groups of columns are shuffled, and those that matter most are halved."""
    validation, random = problem.validation, np.random.default_rng(0)
    held_out = validation.lessons[0].held_out
    assert held_out is not None
    rows = random.permutation(len(held_out))[:MOST_ROWS]
    features, donors = held_out.take(rows), held_out.take(np.roll(rows, 1))
    loss, weight = (
        Loss(validation.loss.objective, validation.loss.truth[rows]),
        validation.weight[rows],
    )

    def loss_without(columns: Sequence[Column]) -> float:
        if columns and budget.left < 0:
            return np.nan
        return float(loss(first_fold(problem.schema.mixed(features, donors, columns))) @ weight)

    usual, inputs = loss_without([]) + 1e-12, problem.schema.inputs
    groups = [inputs[start::FIRST_GROUPS] for start in range(min(len(inputs), FIRST_GROUPS))]
    rises: dict[str, float] = {}
    pending: list[tuple[float, str, list[Column]]] = []
    for _ in range(MOST_SPLITS):
        for group, shuffled in zip(groups, pool.map(loss_without, groups), strict=True):
            if (rise := shuffled / usual - 1) > 5e-4:
                if len(group) == 1:
                    rises[group[0].name] = rise
                else:
                    heapq.heappush(pending, (-rise, group[0].name, group))
        largest = [heapq.heappop(pending)[2] for _ in pending[:2]]
        groups = [group[side::2] for group in largest for side in (0, 1)]
    return dict(sorted(rises.items(), key=lambda item: -item[1]))
