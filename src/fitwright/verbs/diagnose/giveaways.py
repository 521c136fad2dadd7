"""Is the score too good to be true because a column gives the target away?"""

from collections.abc import Iterator, Sequence

from fitwright.core.errors import listing
from fitwright.model.diagnosis import Finding, Remedy
from fitwright.report.blocks import percent
from fitwright.verbs.diagnose import signs
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.evidence import before_and_after, is_beyond_doubt, is_proven
from fitwright.verbs.diagnose.lab import Lab
from fitwright.verbs.diagnose.lone import MOST_ROWS, Lone
from fitwright.verbs.diagnose.subject import Subject

IRREPLACEABLE = 2.5  # the loss of all other columns together, against that of the suspect alone
_ECHO = (
    "an echo of the target: among rows with the same target it is unrelated to every other "
    "column, which a cause of the target would not be"
)


def restatements(case: Case, lones: Sequence[Lone]) -> list[Lone]:
    return [lone for lone in lones if lone.name not in case.table.trusted and signs.restates(lone)]


def exclusion(lones: Sequence[Lone]) -> Finding:
    """For columns that a fit has left out."""
    names, experiment = [lone.name for lone in lones], lones[0].experiment
    sentence = (
        f"{_are(names)} the target under another name, and so left out of the model and of every "
        f"score here. If it really is known before the target, keep it with --set trust={names[0]}."
    )
    picture = before_and_after(experiment, "the average", f"{names[0]} alone")
    return Finding("leakage", sentence, True, experiment, picture, columns=tuple(names))


def leaking_columns(
    lab: Lab, subject: Subject, stand_in: Subject, probe: Subject, lones: Sequence[Lone]
) -> Finding | None:
    """The accused columns. They are a fault if the model leans on them."""
    if not (charges := list(_charges(lab, probe, lones))):
        return None
    names = tuple(name for columns, _ in charges for name in columns)
    reasons = " ".join(f"{_are(columns)} {why}." for columns, why in charges)
    for model in dict.fromkeys((stand_in, probe)):  # the model may not train without them
        pair = model, model.without(names)
        if len(trials := lab.trials(pair, 2, 0.3)) == 2:
            break
    else:
        return Finding("unused-leak", f"{reasons} There was no time to test that.", columns=names)
    if not is_beyond_doubt(trials[0].against(trials[1], "")):
        trials = lab.trials(pair, len(lab.folds), 0.3)
    whole, lacking = trials
    who = "The same folds" if model is subject else "A quick model"
    experiment = whole.against(lacking, f"{who}, first without {listing(names)} and then with.")
    if not is_proven(experiment):
        sentence = f"{reasons} This model makes little use of that, but another would."
        return Finding("unused-leak", sentence, experiment=experiment, columns=names)
    remedy = Remedy(
        f"Fit it without {listing(names)}, which gives the honest score. To vouch for a column "
        "that really is known before the target, use the option trust=COLUMN.",
        subject.without(names).code,
        lacking.against(whole, f"{who}, without {listing(names)}."),
    )
    picture = before_and_after(experiment, "without", "with")
    sentence = f"The score is too good to be true. {reasons}"
    return Finding("leakage", sentence, True, experiment, picture, remedy, names)


def _are(names: Sequence[str]) -> str:
    return f"{listing(names)} {'is' if len(names) == 1 else 'are'}"


def _charges(lab: Lab, probe: Subject, lones: Sequence[Lone]) -> Iterator[tuple[list[str], str]]:
    case = lab.case

    def untrusted(names: list[str]) -> list[str]:
        return [name for name in names if name not in case.table.trusted]

    if known := [lone.name for lone in restatements(case, lones)]:
        yield known, "the target under another name"
    elif known := untrusted(signs.terms_of_the_target(case)):
        yield known, "part of a sum or a product that is exactly the target"
    elif known := untrusted(signs.target_encodings(case)):
        yield known, "an average of the target that includes each row's own"
    rest = [lone for lone in lones if lone.name not in known]
    suspects = [lone for lone in rest if lone.name not in case.table.trusted]
    if not suspects or signs.is_history(first := suspects[0]):
        return
    names = [
        lone.name for lone in suspects if signs.gives_away(lone) and not signs.is_history(lone)
    ]
    if first.name in names and _is_irreplaceable(lab, probe.without([*known, *names]), first):
        share = percent(1 - first.unexplained)
        yield names, f"enough alone to remove {share} of the {case.measure}"
    elif signs.echoes(first, [lone for lone in rest if lone is not first], known):
        yield [first.name], _ECHO


def _is_irreplaceable(lab: Lab, without_it: Subject, lone: Lone) -> bool:
    """Where the other columns do nearly as well, the problem is simply easy."""
    case, fold = lab.case, lab.cut(lab.folds[0], MOST_ROWS, MOST_ROWS)
    (fit,) = lab.train([(without_it, fold)])
    alone = lone.unexplained * case.loss(fold.valid, case.baseline(fold.valid))
    return fit is not None and case.loss(fold.valid, fit.held_out) > IRREPLACEABLE * alone
