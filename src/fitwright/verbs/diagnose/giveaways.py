"""Columns that give the target away.

A strong predictor is not a leak. So a column is accused only if it restates the target, if it
alone leaves almost nothing unexplained, or if it behaves as an echo of the target.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from fitwright.core.arrays import Matrix, Rows
from fitwright.core.errors import listing
from fitwright.data.splits import Fold
from fitwright.model.diagnosis import Finding, Remedy
from fitwright.report.blocks import percent
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.evidence import before_and_after, is_beyond_doubt, is_proven
from fitwright.verbs.diagnose.lab import Lab
from fitwright.verbs.diagnose.lone import MOST_ROWS, SUSPECT, Lone
from fitwright.verbs.diagnose.subject import Subject

IRREPLACEABLE = 2.5  # the loss of all other columns together, against that of the suspect alone
INFORMATIVE = 0.04  # the share of the loss that another column must remove
MOST_TERMS = 200
_ECHO = (
    "an echo of the target: among rows with the same target it is unrelated to every other "
    "column, which a cause of the target would not be"
)


def restatements(case: Case, lones: Sequence[Lone]) -> list[Lone]:
    return [lone for lone in lones if lone.name not in case.table.trusted and lone.restates]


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
    pair = stand_in, stand_in.without(names)
    if len(trials := lab.trials(pair, 2, 0.3)) < 2:
        return Finding("leakage", reasons, True, columns=names)
    if not is_beyond_doubt(trials[0].against(trials[1], "")):
        trials = lab.trials(pair, len(lab.folds), 0.3)
    whole, lacking = trials
    who = "The same folds" if stand_in is subject else "A quick model"
    experiment = whole.against(lacking, f"{who}, first without {listing(names)} and then with.")
    if not is_proven(experiment):
        sentence = f"{reasons} This model makes little use of that, but another would."
        return Finding("unused-leak", sentence, experiment=experiment, columns=names)
    remedy = Remedy(
        "Leave it out, which gives the honest score. If it really is known before the target, "
        f"say so with the option trust={names[0]}.",
        subject.without(names).code,
        lacking.against(whole, f"{who}, without {listing(names)}."),
    )
    picture = before_and_after(experiment, "without it", "with it")
    sentence = f"The score is too good to be true. {reasons}"
    return Finding("leakage", sentence, True, experiment, picture, remedy, names)


def _are(names: Sequence[str]) -> str:
    return f"{listing(names)} {'is' if len(names) == 1 else 'are'}"


def _charges(lab: Lab, probe: Subject, lones: Sequence[Lone]) -> Iterator[tuple[list[str], str]]:
    case = lab.case
    if known := [lone.name for lone in restatements(case, lones)]:
        yield known, "the target under another name"
    elif known := _terms_of_the_target(case):
        yield known, "the target itself, once added or subtracted"
    rest = [lone for lone in lones if lone.name not in known]
    suspects = [lone for lone in rest if lone.name not in case.table.trusted]
    if not suspects or (first := suspects[0]).unexplained > SUSPECT:
        return
    names = [lone.name for lone in suspects if lone.gives_away]
    if first.gives_away and _is_irreplaceable(lab, probe.without([*known, *names]), first):
        yield (
            names,
            f"enough alone to remove {percent(1 - first.unexplained)} of the {case.measure}",
        )
    elif _is_echo(first, [lone for lone in rest if lone is not first], known):
        yield [first.name], _ECHO


def _is_irreplaceable(lab: Lab, without_it: Subject, lone: Lone) -> bool:
    """Where the other columns do nearly as well, the problem is simply easy."""
    case, fold = lab.case, lab.folds[0]
    fold = Fold(case.some(fold.train, MOST_ROWS), case.some(fold.valid, MOST_ROWS))
    (fit,) = lab.train([(without_it, fold)])
    alone = lone.unexplained * case.loss(fold.valid, case.baseline(fold.valid))
    return fit is not None and case.loss(fold.valid, fit.held_out) > IRREPLACEABLE * alone


def _is_echo(lone: Lone, others: Sequence[Lone], known: Sequence[str]) -> bool:
    """Being unrelated says something only where another telling column is not."""
    case, aside = lone.case, [*known, lone.name]
    if len(case.table.values) - len(aside) < 3:
        return False
    columns = _scores(case, aside, lone.rows)
    telling = (other for other in others if is_proven(other.experiment, INFORMATIVE))
    return lone.is_unrelated_to(columns) and any(
        not other.is_unrelated_to(_scores(case, [*aside, other.name], lone.rows))
        for other in telling
    )


def _scores(case: Case, but: Sequence[str], rows: Rows) -> Matrix:
    return np.column_stack([Lone(case, n, rows).ranked for n in case.table.values if n not in but])


def _terms_of_the_target(case: Case) -> list[str]:
    """Number columns whose sum or difference is exactly the target, as parts are of a total."""
    table, rows = case.table, case.some(case.train, 1000)
    numbers = (name for name in table.values if table.columns[name].kind == "number")
    names = [name for name in numbers if (np.abs(table.values[name][rows]) < 1e100).all()]
    if case.target.task != "regress" or not 2 <= len(names) <= min(len(rows) // 3, MOST_TERMS):
        return []
    x = np.column_stack([table.values[name][rows] for name in names])
    y = case.target.decode(case.y[rows])
    signs = np.clip(np.rint(np.linalg.lstsq(x, y)[0]), -1, 1)
    terms = [name for name, sign in zip(names, signs, strict=True) if sign]
    is_exact = np.abs(x @ signs - y).mean() < 1e-3 * np.abs(y - y.mean()).mean()
    return terms if is_exact and len(terms) > 1 and not set(terms) & set(table.trusted) else []
