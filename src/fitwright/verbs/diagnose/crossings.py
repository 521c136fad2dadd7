"""Copies, groups and the future on both sides of a split.

Each suspicion gets the same experiment. Two models with equally many training rows predict the
same held-out rows. One may learn from those rows' own copies, groups or period; the other may not.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitwright.core.arrays import Array, Rows
from fitwright.core.errors import quoted
from fitwright.data.kinds import named_like_a_key
from fitwright.data.splits import Fold, Splitter
from fitwright.model.diagnosis import Experiment, Finding, Remedy
from fitwright.report.blocks import rough
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.copies import Copies
from fitwright.verbs.diagnose.evidence import (
    MATERIAL,
    before_and_after,
    is_beyond_doubt,
    is_proven,
    paired,
)
from fitwright.verbs.diagnose.lab import Lab
from fitwright.verbs.diagnose.subject import Subject

MOST_ROWS, FEWEST_ROWS, FEWEST_HELD = 4000, 100, 8
MOST_SUSPECTS = 2  # of each sort
FEWEST_GROUPS = 12
GROSS = 0.4  # the share of the loss that a random split hides
FEW_SHARED, MANY_COPIES = 0.02, 0.25  # shares of the rows
_TIME_NAME = re.compile(r"(?i)timestamp|date$|^(time|day|week|year)$")
_ENTITY_NAME = re.compile(
    r"(?i)(patient|subject|person|participant|user|customer|client|account|household|session"
    r"|device|entity|^group)s?[\W_]?(id|key|no|number)?$"
)


@dataclass(frozen=True)
class Crossings:
    lab: Lab
    subject: Subject
    who: str  # "this model", or the stand-in that is trained in its place

    @property
    def case(self) -> Case:
        return self.lab.case

    def undeclared(self) -> Iterator[Finding]:
        """What should have governed the validation split, and was not named."""
        case = self.case
        if len(case.train) < FEWEST_ROWS:
            return
        for ask, suspects in ((self._by_time, _dates(case)), (self._by_group, _identifiers(case))):
            findings = (ask(*suspect) for suspect in suspects[:MOST_SUSPECTS])
            if finding := next(filter(None, findings), None):
                yield finding
        is_guarded = case.keeps_copies_together or case.table.group
        if not is_guarded and (finding := self._by_copies()):
            yield finding

    def into(self, outside: Rows, name: str) -> Iterator[Finding]:
        """What a validation or test set shares with the training rows."""
        case, table = self.case, self.case.table
        if not len(outside):
            return
        found = self._copied(outside, name)
        if not (found and found.is_fault) and table.group and case.splitter.grouped:
            what = f"have a {quoted(table.group)} that is also in the training rows"
            grouped = self._shared(outside, name, table.groups(table.group), what, 0)
            found = replace(grouped, columns=(table.group,)) if grouped else found
        if not (found and found.is_fault) and table.order:
            found = self._interleaved(outside, name, table.order) or found
        if found:
            yield found

    @cached_property
    def _copies(self) -> list[Copies]:
        return list(Copies.of(self.case))

    def _copied(self, outside: Rows, name: str) -> Finding | None:
        notes = []
        for copies in self._copies:
            what = f"are {copies.noun} of training rows"
            if found := self._shared(outside, name, copies.keys, what, copies.by_chance(outside)):
                # With so many, it is no test at all, whatever the model.
                if found.is_fault or (copies.is_exact and found.figures["share"] >= MANY_COPIES):
                    return replace(found, kind="leakage", is_fault=True)
                notes.append(found)
        return notes[0] if notes else None

    def _shared(
        self, outside: Rows, name: str, keys: Array, what: str, by_chance: float
    ) -> Finding | None:
        train = self.case.train
        shared = outside[np.isin(keys[outside], keys[train])]
        if (
            share := (len(shared) / len(outside) - by_chance) / max(1 - by_chance, 0.05)
        ) < FEW_SHARED:
            return None
        # Only some keys are held out, so that enough training rows are left without them.
        most = 0.3 / np.isin(keys[train], keys[shared]).mean()
        held = shared[(np.random.default_rng(0).random(keys.max() + 1) < most)[keys[shared]]]
        is_company = np.isin(keys[train], keys[held])
        experiment = self._trial(held, train, is_company, "those training rows")
        sentence = f"{len(shared):,} of the {len(outside):,} {name} rows {what}"
        fix = f"Remove those rows from the {name} set, or split again without parting them."
        finding = _crossing(sentence, name, share, experiment, fix)
        return replace(finding, rows=tuple(self.case.numbers[shared[:50]].tolist()))

    def _interleaved(self, outside: Rows, name: str, order: str) -> Finding | None:
        train, times = self.case.train, self.case.table.times(order)
        early = outside[times[outside] < times[train].max()]
        if (share := len(early) / len(outside)) < FEW_SHARED:
            return None
        cut = max(np.quantile(times[train], 0.7, method="lower"), times[early].min())
        experiment = self._trial(
            early[times[early] >= cut], train, times[train] >= cut, "rows of their own period"
        )
        sentence = (
            f"{len(early):,} of the {len(outside):,} {name} rows are earlier in {quoted(order)} "
            "than some training rows"
        )
        fix = f"Split by time, so that every {name} row is later than every training row."
        return replace(_crossing(sentence, name, share, experiment, fix), columns=(order,))

    def _by_time(self, name: str, times: Array) -> Finding | None:
        rows = self.case.train[np.isfinite(times[self.case.train])]
        if not len(rows):
            return None
        experiment = self._within(
            rows, times[rows] > np.quantile(times[rows], 0.7), "rows of their own period"
        )
        return _undeclared(name, experiment, f"later in {quoted(name)}", "order", is_fault=False)

    def _by_group(self, name: str, groups: Array) -> Finding | None:
        experiment = self._within(*self._some_groups(groups), f"rows of their own {quoted(name)}")
        # A brand or a manager will be met again; a patient or a session seldom will.
        is_gross = named_like_a_key(name) and bool(experiment and experiment.gain > GROSS)
        is_fault = is_gross or bool(_ENTITY_NAME.search(name))
        return _undeclared(name, experiment, f"of a new {quoted(name)}", "group", is_fault)

    def _by_copies(self) -> Finding | None:
        if not (found := next((each for each in self._copies if each.were_multiplied), None)):
            return None
        case, copies, repeated = self.case, found.keys, found.repeated
        share = len(repeated) / len(case.train)
        firsts = repeated[np.unique(copies[repeated], return_index=True)[1]]
        held = case.some(firsts, max(1, int(0.2 * len(case.train) * len(firsts) / len(repeated))))
        rest = np.setdiff1d(case.train, held)
        experiment = self._trial(held, rest, np.isin(copies[rest], copies[held]), "their copies")
        sentence = (
            f"{len(repeated):,} of the {len(case.train):,} training rows have {found.noun}, which "
            "a "
            "random split would part from them"
        )
        fix = (
            "Keep copies on one side of every split, as the scores here do, and oversample only "
            "after splitting."
        )
        return _crossing(sentence, "validation", share * 0.8, experiment, fix)

    def _some_groups(self, groups: Array) -> tuple[Rows, Array]:
        """Whole groups where they are small, so that rows keep their company."""
        train = self.case.train
        codes = np.unique(groups[train], return_inverse=True)[1]
        rank = np.random.default_rng(0).permutation(codes.max() + 1)[codes] / codes.max()
        kept = rank <= max(self._most_rows / len(train), 100 / codes.max())
        return train[kept], rank[kept] > np.quantile(rank[kept], 0.7)

    def _within(self, rows: Rows, is_new: Array, company: str) -> Experiment | None:
        """Holding out two fifths of the new rows, with the rest as their company."""
        new = rows[is_new]
        if len(new) < FEWEST_ROWS / 5 or 2 * len(new) > len(rows):
            return None
        held = new[Splitter(self.case.splitter.units[new], np.zeros(len(new))).parts(5, 0) < 2]
        is_rest = ~np.isin(rows, held)
        return self._trial(held, rows[is_rest], is_new[is_rest], company)

    def _trial(self, held: Rows, rows: Rows, is_company: Array, company: str) -> Experiment | None:
        case, most = self.case, self._most_rows
        if len(held) < FEWEST_HELD or (~is_company).sum() < FEWEST_ROWS / 5:
            return None
        if held[-1] in case.test and not case.is_test_labelled:
            return None
        held, strict = case.some(held, most), case.some(rows[~is_company], most)
        near = case.some(rows[is_company], len(strict) // 2)
        loose = np.union1d(near, case.some(strict, len(strict) - len(near)))
        fits = self.lab.train([(self.subject, Fold(side, held)) for side in (strict, loose)], 0.25)
        if not (fits[0] and fits[1]):
            return None
        description = (
            f"The same held-out rows, with {self.who} trained first without {company} and then "
            "with."
        )
        return paired(
            case, description, held, *(case.losses(held, fit.held_out) for fit in fits if fit)
        )

    @property
    def _most_rows(self) -> int:
        cells = len(self.case.table.values) * self.case.y.shape[1]
        return min(max(1000, MOST_ROWS * 50 // max(50, cells)), len(self.lab.folds[-1].train))


def _crossing(
    sentence: str, name: str, share: float, experiment: Experiment | None, fix: str
) -> Finding:
    flattery = share * experiment.gain if experiment and is_proven(experiment) else 0.0
    is_fault = flattery >= MATERIAL
    effect = (
        f", which flatters a {name} score by about {flattery:.0%}."
        if flattery
        else ", though no effect on the score could be shown."
    )
    return Finding(
        "leakage" if is_fault else "shared-rows",
        sentence + effect,
        is_fault,
        experiment,
        before_and_after(experiment, "honest", "as split") if experiment else None,
        Remedy(fix, "", experiment) if experiment else None,
        figures={"share": share, "flattery": flattery},
    )


def _undeclared(
    name: str, experiment: Experiment | None, rows_meant: str, flag: str, is_fault: bool
) -> Finding | None:
    if not (experiment and is_beyond_doubt(experiment)):
        return None
    sentence = (
        f"A random split gives too good a score for rows {rows_meant}: {experiment.measure} was "
        f"{rough(experiment.before)} on such rows, against {rough(experiment.after)}. "
        f"If the model will meet them, use --{flag} {quoted(name)}."
    )
    fix = (
        "Let the column govern every split. If new rows will be like known ones in this respect, "
        f"say so with the option trust={name}."
    )
    return Finding(
        "leakage" if is_fault else "split",
        sentence,
        is_fault,
        experiment,
        before_and_after(experiment, f"rows {rows_meant}", "a random split"),
        Remedy(fix, f"--{flag} {shlex.quote(name)}", experiment),
        (name,),
    )


def _names_an_entity(name: str) -> bool:
    return (
        named_like_a_key(name)
        or bool(_ENTITY_NAME.search(name))
        or name.lower() in ("store", "shop")
    )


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
        is_entity = _names_an_entity(column.name) and column.kind in (
            "number",
            "category",
            "dropped",
        )
        if (is_entity or len(column.levels) >= 30) and column.name not in table.trusted:
            groups = table.values[column.name] if column.levels else table.groups(column.name)
            counts = np.bincount(codes := groups[case.train])
            if FEWEST_GROUPS <= (count := np.count_nonzero(counts)) <= 0.8 * len(codes):
                means = np.bincount(codes, y) / np.maximum(counts, 1)
                unexplained = np.square(y - means[codes]).sum() / (len(y) - count)
                ranked.append(((not is_entity, unexplained), column.name, groups))
    return [(name, groups) for _, name, groups in sorted(ranked, key=lambda each: each[0])]
