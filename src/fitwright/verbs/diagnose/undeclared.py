"""What should have governed the validation split, and was not named: a date, a group or copies."""

import re
import shlex
from collections.abc import Iterator

import numpy as np

from fitwright.core.arrays import Array, Rows
from fitwright.core.errors import quoted
from fitwright.data.kinds import named_like_a_key
from fitwright.data.splits import Splitter
from fitwright.model.diagnosis import Experiment, Finding, Remedy
from fitwright.report.blocks import rough
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.evidence import before_and_after, is_beyond_doubt
from fitwright.verbs.diagnose.parting import Parting, flattering

FEWEST_ROWS, FEWEST_NEW, FEWEST_GROUPS = 100, 20, 12
MOST_SUSPECTS = 2  # of each sort
GROSS = 0.4  # the share of the loss that a random split hides
USUALLY_HELD = 0.2  # by a random split
_TIME_NAME = re.compile(r"(?i)timestamp|date$|^(time|day|week|year)$")
_PLACE_NAME = re.compile(r"(?i)(store|shop)$")
# A brand or a manager will be met again; these seldom will.
_ENTITY_NAME = re.compile(
    r"(?i)(patient|subject|person|participant|user|customer|client|account|household|session"
    r"|device|entity|^group)s?[\W_]?(id|key|no|number)?$"
)


def undeclared(parting: Parting) -> Iterator[Finding]:
    case = parting.case
    if len(case.train) < FEWEST_ROWS:
        return
    for ask, suspects in ((_by_time, _dates(case)), (_by_group, _identifiers(case))):
        findings = (ask(parting, *suspect) for suspect in suspects[:MOST_SUSPECTS])
        if finding := next(filter(None, findings), None):
            yield finding
    if not (case.keeps_copies_together or case.table.group):
        yield from _by_copies(parting)


def _by_time(parting: Parting, name: str, times: Array) -> Finding | None:
    rows = parting.case.train[np.isfinite(times[parting.case.train])]
    is_late = times[rows] > np.quantile(times[rows], 0.7) if len(rows) else rows > 0
    if not (experiment := _new_rows(parting, rows, is_late, "rows of their own period")):
        return None
    return _finding(name, experiment, f"later in {quoted(name)}", "order", is_fault=False)


def _by_group(parting: Parting, name: str, groups: Array) -> Finding | None:
    """Takes whole groups where they are small, so that rows keep their company."""
    train = parting.case.train
    codes = np.unique(groups[train], return_inverse=True)[1]
    rank = np.random.default_rng(0).permutation(codes.max() + 1)[codes] / codes.max()
    kept = rank <= max(parting.most_rows / len(train), 100 / codes.max())
    is_new, company = rank[kept] > np.quantile(rank[kept], 0.7), f"rows of their own {quoted(name)}"
    if not (experiment := _new_rows(parting, train[kept], is_new, company)):
        return None
    is_gross = named_like_a_key(name) and experiment.gain > GROSS
    is_fault = is_gross or bool(_ENTITY_NAME.search(name))
    return _finding(name, experiment, f"of a new {quoted(name)}", "group", is_fault)


def _new_rows(parting: Parting, rows: Rows, is_new: Array, company: str) -> Experiment | None:
    """Two fifths of the new rows are held out, with the rest as company. None unless it tells."""
    new = rows[is_new]
    if len(new) < FEWEST_NEW or 2 * len(new) > len(rows):
        return None
    held = new[Splitter(parting.case.splitter.units[new], np.zeros(len(new))).parts(5, 0) < 2]
    is_rest = ~np.isin(rows, held)
    experiment = parting(held, rows[is_rest], is_new[is_rest], company)
    return experiment if experiment and is_beyond_doubt(experiment) else None


def _finding(name: str, experiment: Experiment, which: str, flag: str, is_fault: bool) -> Finding:
    sentence = (
        f"A random split gives too good a score for rows {which}: {experiment.measure} was "
        f"{rough(experiment.before)} on such rows, against {rough(experiment.after)}. "
        f"If the model will meet them, use --{flag} {quoted(name)}."
    )
    fix = (
        "Let the column govern every split. If new rows will be like known ones in this respect, "
        f"say so with the option trust={name}."
    )
    picture = before_and_after(experiment, f"rows {which}", "a random split")
    remedy = Remedy(fix, f"--{flag} {shlex.quote(name)}", experiment)
    kind = "leakage" if is_fault else "split"
    return Finding(kind, sentence, is_fault, experiment, picture, remedy, (name,))


def _by_copies(parting: Parting) -> Iterator[Finding]:
    if not (copies := next((each for each in parting.copies if each.were_multiplied), None)):
        return
    case, keys, repeated = parting.case, copies.keys, copies.repeated
    share = len(repeated) / len(case.train)
    firsts = repeated[np.unique(keys[repeated], return_index=True)[1]]
    held = case.some(firsts, max(1, int(USUALLY_HELD * len(firsts) / share)))
    rest = np.setdiff1d(case.train, held)
    experiment = parting(held, rest, np.isin(keys[rest], keys[held]), "their copies")
    fact = (
        f"{len(repeated):,} of the {len(case.train):,} training rows have {copies.noun} that a "
        "random split would part from them"
    )
    fix = "Keep copies on one side of every split, and oversample only after splitting."
    yield flattering(fact, "validation", share * (1 - USUALLY_HELD), experiment, fix)


def _dates(case: Case) -> list[tuple[str, Array]]:
    table = case.table
    return [
        (name, values)
        for name, values in table.values.items()
        if not table.order and name not in table.trusted and not table.is_category(name)
        if table.columns[name].kind == "date" or _TIME_NAME.search(name)
    ]


def _identifiers(case: Case) -> list[tuple[str, Array]]:
    """Columns that sort the rows into many groups, those that say most about the target first."""
    table, ranked = case.table, []
    y = case.y[case.train, case.y.var(axis=0).argmax()]
    for column in () if table.group else table.schema.columns:
        name, may_repeat = column.name, column.kind in ("number", "category", "dropped")
        is_named = named_like_a_key(name) or _ENTITY_NAME.search(name) or _PLACE_NAME.search(name)
        if name in table.trusted or not ((is_named and may_repeat) or len(column.levels) >= 30):
            continue
        groups = table.values[name] if column.levels else table.groups(name)
        counts = np.bincount(codes := groups[case.train])
        if FEWEST_GROUPS <= (count := np.count_nonzero(counts)) <= 0.8 * len(codes):
            means = np.bincount(codes, y) / np.maximum(counts, 1)
            unexplained = np.square(y - means[codes]).sum() / (len(y) - count)
            ranked.append(((not is_named, unexplained), name, groups))
    return [(name, groups) for _, name, groups in sorted(ranked, key=lambda each: each[0])]
