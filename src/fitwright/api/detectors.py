"""`fit` for the task "locate". Importing this imports PyTorch."""

import math
from dataclasses import replace

import numpy as np

from fitwright.api.cases import Inputs
from fitwright.api.network_watch import FEWEST_TESTED
from fitwright.api.networks import closing_seconds
from fitwright.core.budget import Budget
from fitwright.data.media.decoded import form_for
from fitwright.data.media.scenes import classes_of
from fitwright.model.locator import Locator
from fitwright.verbs import evaluate as evaluation
from fitwright.verbs.search.locating import locate
from fitwright.verbs.search.request import Request
from fitwright.verbs.search.search import Interrupted


def fit_detector(inputs: Inputs, request: Request, budget: Budget) -> Locator:
    test = inputs.test
    if test and set(classes_of(inputs.train)).isdisjoint(n for b in test.boxes for n in b.labels):
        test = None  # such as a part that is published without its boxes
    closing = closing_seconds(budget)
    if test:  # images that cannot be found must not cost a finished model
        form_for("image", test.shelf, test.keys[:20], 1, test.name)
    training = replace(budget, seconds=budget.seconds - closing)
    found = locate(inputs.train, inputs.valid, len(test.keys) if test else 0, request, training)
    model, assessment = found.model, None
    if found.is_interrupted:
        raise Interrupted(model)
    if test:
        most = (
            math.inf
            if request.recipe
            else max(training.left / found.seconds_for_a_row / 2, FEWEST_TESTED)
        )
        rows = np.random.default_rng(request.seed).permutation(len(test.keys))
        assessment, _ = evaluation.evaluate_boxes(model, test, rows[: int(min(most, len(rows)))])
    found.journal.close()
    return replace(model, record=replace(model.record, test=assessment, seconds=budget.spent))
