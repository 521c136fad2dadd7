"""Was the model, as it was handed over, fitted on the rows that it is said to be?"""

from collections.abc import Iterator
from contextlib import suppress

from fitwright.core.arrays import Array
from fitwright.model.diagnosis import Finding, Remedy
from fitwright.verbs.diagnose.evidence import MATERIAL, Answer, before_and_after, is_proven, paired
from fitwright.verbs.diagnose.exposure import Exposure

PLAINLY = 2.5 * MATERIAL  # refits differ from the original by their seed and their fewer rows


def as_handed_over(exposure: Exposure) -> Iterator[Answer]:
    """The given model must lie well outside the range of all the refits."""
    case, base = exposure.case, exposure.base
    assert case.given
    refits = [case.loss(fit.fold.valid, fit.held_out) for fit in base.fits]
    with suppress(ValueError):  # it refuses some rows, which is another finding's matter
        own = case.losses(exposure.rows, case.given(exposure.rows))
        on_training_rows = case.mean(exposure.rows, own)
        if on_training_rows * (1 - PLAINLY) > max(refits):
            yield from _stale(exposure, own)
        elif case.is_test_labelled and on_training_rows < (1 - PLAINLY) * min(refits):
            given = case.losses(case.test, case.given(case.test))
            # More rows would help it too, but not nearly to the level of its own training rows.
            best = min(case.loss(case.test, predicted) for predicted in exposure.on_test)
            if case.mean(case.test, given) < (best + 2 * on_training_rows) / 3:
                yield from _seen(exposure, given)


def _stale(exposure: Exposure, own: Array) -> Iterator[Answer]:
    description = "The same rows, by the model as given and then by a refit that did not see them."
    experiment = paired(exposure.case, description, exposure.rows, own, exposure.usual)
    if is_proven(experiment, PLAINLY):
        sentence = (
            "The model seems to have been fitted on other rows: a refit on these does better."
        )
        subject = exposure.base.subject
        remedy = Remedy("Fit it again on these rows.", subject.code, experiment)
        picture = before_and_after(experiment, "as given", "refitted")
        finding = Finding(
            "mismatch", sentence, True, experiment, picture, remedy, cause="relationship"
        )
        yield Answer(finding, experiment.before - experiment.after, (subject, remedy))


def _seen(exposure: Exposure, given: Array) -> Iterator[Answer]:
    case, subject = exposure.case, exposure.base.subject
    description = "The test rows, by refits on the training rows and then by the model as given."
    experiment = paired(case, description, case.test, exposure.test_losses, given)
    if is_proven(experiment, PLAINLY):
        sentence = "The model does as well on the test rows as on its own, so it has seen them."
        remedy = Remedy("Fit it on the training rows alone.", subject.code, experiment)
        picture = before_and_after(experiment, "refitted", "as given")
        yield Answer(
            Finding("leakage", sentence, True, experiment, picture, remedy), 0, (subject, remedy)
        )
