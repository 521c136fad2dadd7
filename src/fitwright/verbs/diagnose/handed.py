"""Was the model, as it was handed over, fitted on the rows that it is said to be?"""

from collections.abc import Iterator

from fitwright.model.diagnosis import Finding, Remedy
from fitwright.verbs.diagnose.evidence import MATERIAL, Answer, before_and_after, is_proven, paired
from fitwright.verbs.diagnose.lab import Trial

PLAINLY = 2.5 * MATERIAL  # refits differ from the original by their seed and their fewer rows


def as_handed_over(base: Trial) -> Iterator[Answer]:
    case, fit, subject = base.case, base.fits[0], base.subject
    assert case.given and fit.predict
    rows = fit.fold.valid
    own = case.losses(rows, case.given(rows))
    description = (
        "The same rows, predicted by the model as given and then by a refit that did not see them."
    )
    stale = paired(case, description, rows, own, case.losses(rows, fit.held_out))
    if is_proven(stale, PLAINLY):
        sentence = (
            "The model was fitted on other data than this, and a refit on these rows does better."
        )
        remedy = Remedy("Fit it again on these rows.", subject.code, stale)
        picture = before_and_after(stale, "as given", "refitted")
        yield Answer(
            Finding("mismatch", sentence, True, stale, picture, remedy),
            stale.before - stale.after,
            (subject, remedy),
        )
    elif case.is_test_labelled and len(rows := case.some(case.test, 2000)):
        description = (
            "The test rows, predicted by a refit on the training rows and then by the model as "
            "given."
        )
        refitted, given = (
            case.losses(rows, each) for each in (fit.predict(rows, {}), case.given(rows))
        )
        seen = paired(case, description, rows, refitted, given)
        # More rows would help it too, but not to the level of its own training rows.
        if (
            is_proven(seen, PLAINLY)
            and seen.after < (2 * stale.before + min(stale.after, seen.before)) / 3
        ):
            sentence = (
                "The model does as well on the test rows as on its training rows, so it has seen "
                "them."
            )
            remedy = Remedy("Fit it on the training rows alone.", subject.code, seen)
            picture = before_and_after(seen, "refitted", "as given")
            yield Answer(
                Finding("leakage", sentence, True, seen, picture, remedy), 0, (subject, remedy)
            )
