"""The candidates that a search tries when the user names none.

Their order in portfolio.json is learned by benchmarks/portfolio.py. Each is then fitted to the
table at hand by the rules here.
"""

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import numpy as np

from fitwright.core.method import Choice
from fitwright.verbs.search.sizing import Shape

MOST_TREE_LOAD = 8_000_000


def candidates(shape: Shape) -> list[Choice]:
    learned = json.loads(files(__package__).joinpath("portfolio.json").read_text("utf-8"))
    return [choice for entry in learned if (choice := fitted_to(shape, entry))]


def fitted_to(shape: Shape, entry: Mapping[str, Any]) -> Choice | None:
    """None if the entry is not worth trying on a table of this shape."""
    options = dict(entry)
    method = options.pop("method")
    if not shape.is_skewed:
        options.pop("multiplicative", None)
    # Trees cost in step with the number of classes; past this they could not get going at all.
    is_beyond_trees = shape.outputs > 1 and shape.load * shape.outputs**0.3 > MOST_TREE_LOAD
    match method:
        case "gradient-boosting" | "extra-trees" | "random-forest" if is_beyond_trees:
            return None
        case "linear":
            method = "ridge" if shape.is_regression else "logistic"
        case "gradient-boosting":
            # The larger the job, the fewer rounds it can have, and so the larger each step.
            least = np.clip(0.16 / shape.seconds**0.5, 0.025, 0.06)
            rate = float(np.clip(0.05 * (shape.load / 40_000) ** 0.5, least, 0.2))
            options["learning_rate"] = round(min(rate * options.pop("pace", 1), 0.3), 3)
        case "mlp":
            options["batch_size"] = 64 if shape.rows < 3000 else 128 if shape.rows < 10_000 else 256
        case "extra-trees" | "random-forest":
            options["leaf_rows"] = options.get("leaf_rows", 1) + shape.rows // 4000
        case "kernel-ridge" if shape.rows > 12_000:
            return None
    return Choice(method, options)
