"""An assessment as report blocks."""

from typing import Any

import numpy as np

from fitwright.data.target import Classes, Target
from fitwright.metrics.scores import Score
from fitwright.model.assessment import Assessment
from fitwright.report.blocks import Block, Confusion, Curve, Facts, figure

MOST_CLASSES_DRAWN = 30


def with_error(score: Score) -> str:
    return f"{figure(score.value)} ± {figure(score.error, 2)}"


def assessment_data(assessment: Assessment) -> dict[str, Any]:
    coverage = {} if assessment.coverage is None else {"coverage": assessment.coverage}
    return {
        "rows": assessment.rows,
        "metric": assessment.metric,
        "score": assessment.score.value,
        "standard_error": assessment.score.error,
        "metrics": assessment.metrics,
    } | coverage


def scores_block(title: str, assessment: Assessment) -> Facts:
    pairs = [(name, figure(value)) for name, value in assessment.metrics.items()]
    pairs[0] = (assessment.metric, with_error(assessment.score))
    if assessment.coverage is not None:
        pairs.append(("inside interval", f"{assessment.coverage:.1%}"))
    return Facts(title, pairs)


def plot_blocks(assessment: Assessment, target: Target) -> list[Block]:
    points = assessment.bins.tolist()
    if not isinstance(target, Classes) or assessment.confusion is None:
        axes = (f"predicted {target.names[0]}", "true minus predicted")
        caption = "The median error and its middle 80%, for groups of rows by prediction."
        return [Curve("Residuals", axes, points, 0, caption)]
    labels, counts = [str(label) for label in target.labels[0]], assessment.confusion
    axes = ("probability of the likeliest class", "how often it was right")
    if target.positive:
        pair = labels if target.positive[0] else labels[::-1]
        labels = pair if len(target.names) == 1 else ["negative", "positive"]
        axes = (f"predicted probability of {labels[1]}", "how often it happened")
    caption = "Rows are true classes; columns are predictions."
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MOST_CLASSES_DRAWN])
    if len(shown) < len(labels):
        caption += f" Only the {len(shown)} commonest classes are shown."
    matrix = counts[np.ix_(shown, shown)].round(1).tolist()
    return [
        Confusion("Confusion matrix", [labels[place] for place in shown], matrix, caption),
        Curve("Calibration", axes, points, 1, "Points on the dashed line are well calibrated."),
    ]
