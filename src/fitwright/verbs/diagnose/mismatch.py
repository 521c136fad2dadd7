"""Is the test set harder than sampling explains, and what changed?"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fitwright.core.arrays import Array
from fitwright.core.errors import listing
from fitwright.model.diagnosis import Experiment, Finding, Picture
from fitwright.report.blocks import rough
from fitwright.verbs.diagnose.evidence import (
    Answer,
    bars,
    before_and_after,
    is_beyond_doubt,
    is_proven,
    unpaired,
)
from fitwright.verbs.diagnose.exposure import UNFAMILIAR, Exposure
from fitwright.verbs.diagnose.readjustment import Readjustment, Tried
from fitwright.verbs.diagnose.remarks import negative_r2
from fitwright.verbs.diagnose.subject import Subject


@dataclass(frozen=True)
class Cause:
    name: str
    sentence: str
    columns: Sequence[str]
    picture: Picture
    tried: Tried | None = None


def mismatch(exposure: Exposure, stand_in: Subject) -> Iterator[Answer]:
    case = exposure.case
    try:
        if case.refusal:
            raise ValueError(case.refusal)
        on_test = exposure.on_test[0]
    except ValueError as error:  # what scikit-learn raises on an input that it refuses
        yield _refusal(exposure, error, Readjustment(exposure, stand_in))
        return
    excess = excess_of(exposure) if case.is_test_labelled else exposure.likely_excess()
    if excess and is_real(
        excess, lambda: exposure.class_factors is not None or bool(exposure.mattering)
    ):
        yield _fault(exposure, excess, Readjustment(exposure, stand_in))
        idle = [name for name in exposure.moved if name not in exposure.mattering]
        yield from map(Answer, _harmless(exposure, idle if exposure.is_recoded else [], None))
    else:
        yield from map(Answer, _no_fault(exposure, excess))
    if case.is_test_labelled:
        yield from map(Answer, negative_r2(case, case.test, on_test, "test"))


def excess_of(exposure: Exposure) -> Experiment:
    case, base = exposure.case, exposure.base
    sides = (case.test, exposure.test_losses), (base.rows, base.losses)
    return unpaired(case, "From the test rows to held-out training rows.", *sides)


def is_real(excess: Experiment, is_plain: Callable[[], bool]) -> bool:
    """A shift that is plain to see needs less proof from the loss than one that is not."""
    return is_beyond_doubt(excess, errors=2.4) or (is_proven(excess) and is_plain())


def no_harder(excess: Experiment | None) -> str:
    if excess and is_proven(excess, 0):
        return "The test rows seem harder, but not by enough to show a mismatch."
    return "The test rows are no harder than sampling explains."


def _fault(exposure: Exposure, excess: Experiment, readjust: Readjustment) -> Answer:
    if (factors := exposure.class_factors) is not None:
        cause = new_class_shares(exposure, factors, readjust)
    elif (names := exposure.mattering) and _inputs_explain(exposure, excess):
        sentence, tried = f"Inputs that matter have shifted: {told(exposure, names)}.", None
        if exposure.is_recoded:
            sentence += " Other columns did not move along, so look for a change in the recording."
        if exposure.is_recoded or (exposure.is_recoded is None and exposure.case.is_test_labelled):
            tried = readjust.to_recoded(names)
        elif (
            not exposure.case.is_test_labelled and exposure.shift.unfamiliar(names[0]) > UNFAMILIAR
        ):
            sentence += (
                " That is the cost if the target did not move with them. If it did, the model is "
                "extrapolating, and only labels can say how well."
            )
        cause = Cause("inputs", sentence, names, exposure.shift.picture(names[0]), tried)
    else:
        cause = _relationship(exposure, excess)
    return fault(exposure, excess, cause, readjust)


def new_class_shares(exposure: Exposure, factors: Array, readjust: Readjustment) -> Cause:
    sentence = "The classes have other shares there, while each class looks the same."
    picture = _class_picture(exposure, factors)
    return Cause("class shares", sentence, (), picture, readjust.to_class_shares(factors))


def fault(exposure: Exposure, excess: Experiment, cause: Cause, readjust: Readjustment) -> Answer:
    tried = cause.tried
    if not (tried and is_proven(tried[1].experiment, 0)):
        tried = readjust.by_learning() or (tried and (None, tried[1]))
    subject, remedy = tried or (None, None)
    times = excess.before / excess.after if excess.after else np.inf
    amount = f"{times - 1:.0%} higher" if times < 3 else f"{times:,.0f} times as high"
    verb = "is" if exposure.case.is_test_labelled else "may be"
    sentence = f"On the test rows, {excess.measure} {verb} {amount}. {cause.sentence}"
    finding = Finding(
        "mismatch",
        sentence,
        True,
        excess,
        cause.picture,
        remedy,
        tuple(cause.columns),
        cause=cause.name,
    )
    return Answer(
        finding, excess.before - excess.after, (subject, remedy) if subject and remedy else None
    )


def _inputs_explain(exposure: Exposure, excess: Experiment) -> bool:
    """Other rows explain it only if like rows among the held-out ones are harder too."""
    likely = exposure.likely_excess() if exposure.is_recoded is False else None
    return likely is None or likely.gain > excess.gain / 4


def _relationship(exposure: Exposure, excess: Experiment) -> Cause:
    """Names the columns that shuffling hurts on held-out rows, but no longer on test rows."""
    rises = exposure.reliance()
    shown = sorted(rises, key=lambda name: rises[name][1] - rises[name][0])[:8]
    most = max((old - new for old, new in rises.values()), default=0)
    lost = [
        name
        for name in shown
        if rises[name][1] < min(rises[name][0] / 3, rises[name][0] - most / 3)
    ]
    sentence = (
        "No shift in the inputs explains that, so their relationship to the target has changed"
    )
    if offset := _offset(exposure, excess):
        sentence += (
            f": it is {rough(abs(offset))} {'higher' if offset > 0 else 'lower'} on average than "
            "predicted."
        )
    else:
        sentence += (
            f", above all for {listing(lost, 5)}." if lost else ", or the labels are noisier."
        )
    if not shown:
        return Cause("relationship", sentence, (), before_and_after(excess, "test", "held-out"))
    old, new = zip(*(rises[name] for name in shown), strict=True)
    title = f"Rise in {excess.measure} when a column is shuffled"
    return Cause(
        "relationship", sentence, lost, bars(title, shown, training_rows=old, test_rows=new)
    )


def _offset(exposure: Exposure, excess: Experiment) -> float:
    """The mean error on the test rows, if that is most of the excess."""
    case, predicted = exposure.case, exposure.on_test[0]
    if case.target.task != "regress":
        return 0.0
    centred = predicted + case.mean(case.test, (case.y[case.test] - predicted)[:, 0])
    if case.loss(case.test, centred) > (excess.before + excess.after) / 2:
        return 0.0
    return case.mean(
        case.test, case.target.decode(case.y[case.test]) - case.target.decode(predicted)
    )


def _class_picture(exposure: Exposure, factors: Array) -> Picture:
    case = exposure.case
    old = exposure.class_shares(case.train)
    new = exposure.class_shares(case.test) if case.is_test_labelled else old * factors
    shown = np.sort(np.argsort(-np.abs(new - old))[:12])
    labels = [str(case.labels[place]) for place in shown]
    return bars("Share of rows by class", labels, training_rows=old[shown], test_rows=new[shown])


def _refusal(exposure: Exposure, error: ValueError, readjust: Readjustment) -> Answer:
    sentence = f"The model cannot predict the test rows: {str(error).splitlines()[0][:200]}"
    if not (names := exposure.shift.unreadable):
        return Answer(Finding("mismatch", sentence, True, cause="inputs"), np.inf)
    sentence += f" There are new levels or gaps in {listing(names)}."
    subject, remedy = readjust.to_refusal(names) or (None, None)
    picture = exposure.shift.picture(names[0])
    finding = Finding(
        "mismatch", sentence, True, None, picture, remedy, tuple(names), cause="inputs"
    )
    return Answer(finding, np.inf, (subject, remedy) if subject and remedy else None)


def _no_fault(exposure: Exposure, excess: Experiment | None) -> Iterator[Finding]:
    if excess and exposure.case.is_test_labelled:
        yield Finding("test", no_harder(excess), experiment=excess)
        excess = None
    elif not exposure.moved:
        unseen = "Without their labels, a changed relationship cannot be seen."
        yield Finding("test", f"No column moved in the test rows. {unseen}")
    yield from _harmless(exposure, list(exposure.moved), excess)


def _harmless(
    exposure: Exposure, names: Sequence[str], cost: Experiment | None
) -> Iterator[Finding]:
    if names:
        matters = set(names) & set(exposure.mattering)
        effect = "that costs little" if matters else "no effect on the model shows"
        sentence = f"Some columns moved in the test rows, but {effect}: {told(exposure, names)}."
        yield Finding(
            "shift", sentence, False, cost, exposure.shift.picture(names[0]), columns=tuple(names)
        )


def told(exposure: Exposure, names: Sequence[str]) -> str:
    rest = f"; and {len(names) - 4} more" if len(names) > 4 else ""
    return "; ".join(map(exposure.shift.told, names[:4])) + rest
