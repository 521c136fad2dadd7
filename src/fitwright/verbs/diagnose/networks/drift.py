"""A mismatch in images, recordings or other tensors, of which the case's table has only traits."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fitwright.core.arrays import Array
from fitwright.model.diagnosis import Experiment, Finding, Remedy
from fitwright.verbs.diagnose import mismatch as usual
from fitwright.verbs.diagnose.evidence import (
    Answer,
    before_and_after,
    paired,
)
from fitwright.verbs.diagnose.exposure import Exposure
from fitwright.verbs.diagnose.mismatch import Cause
from fitwright.verbs.diagnose.networks.traits import TONED
from fitwright.verbs.diagnose.readjustment import Readjustment, Tried
from fitwright.verbs.diagnose.shift import class_factors, moved_share
from fitwright.verbs.diagnose.subject import Line, Subject
from fitwright.verbs.diagnose.table import Bins

ROWS_PROBED = 120  # a large network takes seconds even for these
TONE = ""  # the name under which a line for all of an item's values is given to a model


def mismatch(exposure: Exposure, stand_in: Subject) -> Iterator[Answer]:
    case = exposure.case
    exposure = replace(exposure, rows=case.some(exposure.rows, ROWS_PROBED))
    moved, factors = list(exposure.shift.moved), _class_factors(exposure)
    line = _tone(exposure) if factors is None and set(moved) & set(case.table.traits[:2]) else None
    excess = usual.excess_of(exposure) if case.is_test_labelled else _likely_excess(exposure, line)
    if not (excess and usual.is_real(excess, lambda: bool(moved) or factors is not None)):
        yield Answer(_no_fault(exposure, moved, excess))
        return
    readjust = Readjustment(exposure, stand_in)
    if factors is not None:
        cause = usual.new_class_shares(exposure, factors, readjust)
    elif moved:
        sentence = f"The inputs look different: {usual.told(exposure, moved)}."
        tried = _matching(exposure, line, excess) if line else None
        cause = Cause("inputs", sentence, moved, exposure.shift.picture(moved[0]), tried)
    else:
        sentence = (
            f"They are alike in {', '.join(case.table.traits)}, so either they differ in a subtler "
            "way, or their labels follow another rule."
        )
        cause = Cause("relationship", sentence, (), before_and_after(excess, "test", "held-out"))
    yield usual.fault(exposure, excess, cause, readjust)


def _class_factors(exposure: Exposure) -> Array | None:
    """If the classes' shares moved, and that accounts for the traits that did."""
    case, base = exposure.case, exposure.base
    if not (case.has_one_label and case.is_test_labelled):
        return None
    seen = exposure.class_shares(case.test) / np.maximum(exposure.class_shares(case.train), 1e-9)
    if not moved_share(case, Bins(case.classes, str, len(seen))):
        return None
    if exposure.shift.moved_despite(seen[case.classes[case.train]]):
        return None
    return class_factors(case, base.rows, base.predicted, np.mean(exposure.on_test, 0))


def _tone(exposure: Exposure) -> Line | None:
    """What would give the test inputs the training inputs' mean and spread."""
    case = exposure.case
    if case.table.traits[0].removesuffix(" (measured)") not in TONED:
        return None
    (old_mean, new_mean), (old_spread, new_spread) = (
        [np.nanmean(case.table.values[name][rows]) for rows in (case.train, case.test)]
        for name in case.table.traits[:2]
    )
    factor = old_spread / (new_spread + 1e-12)
    return float(f"{factor:.3g}") or 1.0, float(f"{old_mean - factor * new_mean:.3g}")


def _likely_excess(exposure: Exposure, line: Line | None) -> Experiment | None:
    if line is None:
        return None
    given = exposure.probe(exposure.rows, {TONE: (1 / line[0], -line[1] / line[0])})
    description = "From held-out rows given the test's tone, to the same rows as they are."
    return paired(exposure.case, description, exposure.rows, given, exposure.usual)


def _matching(exposure: Exposure, line: Line, excess: Experiment) -> Tried:
    case, experiment = exposure.case, excess
    if case.is_test_labelled:
        rows, predict = case.some(case.test, len(exposure.rows)), exposure.models[0]
        losses = (case.losses(rows, predict(rows, swaps)) for swaps in ({}, {TONE: line}))
        experiment = paired(case, "The test rows.", rows, *losses)
    unit = "  # pixels from 0 to 1" * case.table.traits[0].startswith("brightness")
    code = f"x = x * {line[0]:g} {'-' if line[1] < 0 else '+'} {abs(line[1]):g}{unit}"
    return None, Remedy(
        "Give new inputs the mean and spread of the training inputs.", code, experiment
    )


def _no_fault(exposure: Exposure, moved: list[str], excess: Experiment | None) -> Finding:
    sentence = usual.no_harder(excess)
    if not exposure.case.is_test_labelled:
        sentence = "Without labels, only a change of tone can be put to the test."
    if not moved:
        return Finding("test", sentence, experiment=excess)
    sentence += f" They look different: {usual.told(exposure, moved)}."
    return Finding(
        "shift", sentence, False, excess, exposure.shift.picture(moved[0]), columns=tuple(moved)
    )
