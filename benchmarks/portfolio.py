"""Learn the order of the default search's candidates, and write it to portfolio.json.

Every candidate of the pool is validated on the training part of each tuning table. Candidates are
then taken greedily by how much they lower the blend's cross-validated loss for each second spent.
"""

import json
import logging
from importlib.resources import files

import numpy as np

from fitwright.core.budget import workers
from fitwright.learners.tables.catalogue import find
from fitwright.learners.tables.run import Run
from fitwright.verbs.search.blending import greedy_shares
from fitwright.verbs.search.portfolio import fitted_to
from fitwright.verbs.search.problem import pose
from fitwright.verbs.search.request import Request
from tables import listed, parser

BUDGET, TURN = 15, 2.0
KEPT = 20


def entries(method, *variants):
    return [{"method": method, **variant} for variant in variants]


SKEW, PAIRS, RANDOM = {"multiplicative": True}, {"combine": True}, {"random_thresholds": True}
POOL = [
    *entries("linear", {"features": "spline"}, {"features": "rich", **SKEW}),
    *entries(
        "gradient-boosting",
        {},
        PAIRS | {"columns": 0.5},
        SKEW | {"leaves": 24, "leaf_rows": 4, "columns": 0.8, "pace": 1.5},
        {"leaves": 6, "leaf_rows": 5, "pace": 2, "columns": 0.5},
        PAIRS | SKEW | {"leaves": 10, "pace": 1.5, "node_columns": 0.5},
        RANDOM | {"leaf_rows": 3, "columns": 0.9, "pace": 2},
        RANDOM | PAIRS | {"leaves": 16, "leaf_rows": 5, "columns": 0.5, "pace": 2},
        {"leaves": 20, "smoothing": 20, "l2": 5, "columns": 0.4, "pace": 1.5},
        {"leaves": 100, "leaf_rows": 4, "l2": 3, "columns": 1, "node_columns": 0.3},
        {"leaves": 3, "leaf_rows": 3, "pace": 3, "rows": 0.7, "columns": 0.4, "l2": 0.1},
    ),
    *entries(
        "mlp",
        {},
        {"features": "rich", **SKEW},
        {"features": "smooth", "depth": 3, "width": 96, "dropout": 0.05, "weight_decay": 0.1},
        {"weight_decay": 1, "dropout": 0.03, "depth": 3, "width": 96},
        {
            "features": "smooth",
            "depth": 1,
            "width": 256,
            "dropout": 0.2,
            "learning_rate": 0.006,
            **SKEW,
        },
        {"width": 256, "dropout": 0.25, "learning_rate": 0.002},
    ),
    *entries(
        "kernel-ridge",
        {"landmarks": 1000, "rounds": 3},
        {"landmarks": 1000, "diagonal": True, "reach": 4, "rounds": 4, **SKEW},
    ),
    *entries("extra-trees", {"trees": 80, "columns": 0.7}),
    *entries("random-forest", {"trees": 60, "columns": 0.3}),
]


def validated(table):
    """The table's validation, and for each entry its held-out predictions and seconds, or None."""
    task = "regress" if table.task == "regression" else "classify"
    request = Request((table.target,), task, None, None, None, None, (), seed=0)
    problem = pose(table.split()[0], None, request, BUDGET)
    results = []
    with workers() as pool:
        for choice in (fitted_to(problem.shape, entry) for entry in POOL):
            if choice:
                method = find(choice.name)
                run = Run(method, method.options(**choice.options), problem.validation)
                while not run.finished and run.seconds < TURN:
                    run.advance(run.next_stride, pool.map)
            results.append(choice and (run.unflattered, run.seconds))
    return problem.validation, results


def blend_loss(validation, results, chosen):
    """Each half of the rows under the other half's shares; a root for squared error."""
    loss, half = validation.loss, validation.parts % 2 == 0
    digests = np.stack([loss.digest(results[entry][0]) for entry in chosen if results[entry]])
    total = 0
    for rows in (half, ~half):
        shares = greedy_shares(digests[:, ~rows], loss, validation.weight[~rows])
        total += (
            loss.of_digests(np.tensordot(shares, digests[:, rows], 1)) @ validation.weight[rows]
        )
    return total**0.5 if loss.objective == "squared" else total


def ordered(tables):
    def mean_loss(chosen):
        # A logarithm, so that every table counts alike whatever its unit.
        return np.mean([np.log(blend_loss(*table, chosen)) for table in tables])

    seconds = [np.mean([r[at][1] if r[at] else 0 for _, r in tables]) for at in range(len(POOL))]
    chosen = [0]  # simple models come first
    while len(chosen) < KEPT:
        now = mean_loss(chosen)
        gains = {at: now - mean_loss([*chosen, at]) for at in range(len(POOL)) if at not in chosen}
        best = max(gains, key=lambda at: gains[at] / (seconds[at] + 1))
        chosen.append(best)
        print(f"{gains[best]:7.2%} {seconds[best]:4.1f} s  {POOL[best]}", flush=True)
    return [POOL[at] for at in chosen]


if __name__ == "__main__":
    logging.getLogger("fitwright").setLevel("WARNING")
    order = ordered(
        [validated(table) for table in listed(parser(__doc__).parse_args().data, ["tune"])]
    )
    lines = ",\n".join(f"  {json.dumps(entry)}" for entry in order)
    files("fitwright.verbs.search").joinpath("portfolio.json").write_text(f"[\n{lines}\n]\n")
