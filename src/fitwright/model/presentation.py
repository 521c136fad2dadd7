"""An assessment as report blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fitwright.core.options import spelled
from fitwright.data.target import Classes, Target
from fitwright.metrics.scores import Score
from fitwright.model.assessment import Assessment
from fitwright.model.record import NetworkRecord, Recipe
from fitwright.model.tasks.base import TextAssessment
from fitwright.report.blocks import Block, Chart, Confusion, Curve, Facts, Table, figure

MOST_CLASSES_DRAWN = 30


def with_error(score: Score) -> str:
    error = 0 if score.error < 1e-12 * abs(score.value) else score.error  # only rounding
    return f"{figure(score.value)} ± {figure(error, 2)}"


def assessment_data(assessment: Assessment | TextAssessment) -> dict[str, Any]:
    inside = getattr(assessment, "coverage", None)
    coverage = {} if inside is None else {"coverage": inside}
    return {
        "rows": assessment.rows,
        "metric": assessment.metric,
        "score": assessment.score.value,
        "standard_error": assessment.score.error,
        "metrics": assessment.metrics,
    } | coverage


def scores_block(title: str, assessment: Assessment | TextAssessment) -> Facts:
    pairs = [(name, figure(value)) for name, value in assessment.metrics.items()]
    pairs[0] = (assessment.metric, with_error(assessment.score))
    if isinstance(assessment, Assessment) and assessment.coverage is not None:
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


def recipe_block(recipe: Recipe) -> Table:
    rows = [
        (
            step.method,
            " ".join(f"{name}={spelled(value)}" for name, value in step.options.items()),
            f"{step.rounds:,}",
            f"{step.share:.0%}",
        )
        for step in recipe.steps
    ]
    return Table("Recipe", ("method", "settings", "rounds", "share"), rows, "<<>>", page_only=True)


def network_facts(network: NetworkRecord, recipe: Recipe) -> Iterator[tuple[str, str]]:
    step = recipe.steps[-1]
    origin = f"on {step.options['backbone']}" if "backbone" in step.options else "from scratch"
    weights = sum(layer.parameters for layer in network.layers)
    yield "network", f"{step.method} {origin}, with {weights:,} parameters"
    yield "input", network.input
    if network.reference:
        yield "needs", f"{network.reference}, which is fetched when first used; the file lacks it"
    training = f"on {network.hardware}"
    if network.curve:
        training = (
            f"{network.curve[-1][0]:.3g} epochs {training}, at {network.examples_a_second:,.0f} "
            f"examples a second; epoch {network.kept_epoch:.3g} was kept"
        )
    yield "training", training
    if network.shown_rows:
        yield (
            "fit's report holds",
            f"the examples in rows {', '.join(map(str, network.shown_rows))}",
        )


def network_blocks(network: NetworkRecord, held_out: str) -> Iterator[Block]:
    points = np.array([point for point in network.curve if np.isfinite(point).all()])
    if len(points) > 1:
        epochs, training, unseen = points.T.tolist()
        series = {"training loss": training, held_out: unseen}
        caption = "By epoch. Training loss includes augmentation, smoothing and penalties."
        yield Chart("Training", [f"{epoch:.3g}" for epoch in epochs], series, True, caption)
    rows = [
        (
            str(number),
            layer.name,
            layer.parts,
            "×".join(map(str, layer.shape)),
            f"{layer.parameters:,}" + " frozen" * (bool(layer.parameters) and not layer.is_trained),
        )
        for number, layer in enumerate(network.layers, 1)
    ]
    if rows:
        yield Table("Layers", ("", "layer", "made of", "output", "parameters"), rows, "><<<>")
