"""What a validation or test set shares with the training rows: copies, groups or the future."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fitwright.core.arrays import Array, Rows
from fitwright.core.errors import quoted
from fitwright.model.diagnosis import Finding
from fitwright.verbs.diagnose.parting import Parting, flattering

FEW_SHARED, MANY_COPIES = 0.02, 0.25  # shares of the rows
ROWS_CITED = 50


def crossings(parting: Parting) -> Iterator[Finding]:
    case = parting.case
    yield from Crossings(parting, case.test, "test").worst()
    yield from Crossings(
        parting, np.setdiff1d(case.folds[0].valid, case.train), "validation"
    ).worst()


@dataclass(frozen=True)
class Crossings:
    parting: Parting
    outside: Rows
    name: str  # "test" or "validation"

    def worst(self) -> list[Finding]:
        """The first fault or, without one, the first note."""
        notes = []
        for finding in filter(None, self._all() if len(self.outside) else ()):
            if finding.is_fault:
                return [finding]
            notes.append(finding)
        return notes[:1]

    def _all(self) -> Iterator[Finding | None]:
        case, table = self.parting.case, self.parting.case.table
        for copies in self.parting.copies:
            what = f"are {copies.noun} of training rows"
            found = self._shared(copies.keys, what, copies.by_chance(self.outside))
            if found and copies.is_exact and found.figures["share"] >= MANY_COPIES:
                found = replace(found, kind="leakage", is_fault=True)  # no test, for any model
            yield found
        if table.group and case.splitter.grouped:
            what = f"have a {quoted(table.group)} that is also in the training rows"
            found = self._shared(table.groups(table.group), what)
            yield found and replace(found, columns=(table.group,))
        if table.order:
            yield self._interleaved(table.order)

    def _shared(self, keys: Array, what: str, by_chance: float = 0) -> Finding | None:
        case, train = self.parting.case, self.parting.case.train
        shared = self.outside[np.isin(keys[self.outside], keys[train])]
        share = (len(shared) / len(self.outside) - by_chance) / max(1 - by_chance, 0.05)
        if share < FEW_SHARED:
            return None
        # Only some keys are held out, so that enough training rows are left without them.
        most = 0.3 / np.isin(keys[train], keys[shared]).mean()
        held = shared[(np.random.default_rng(0).random(keys.max() + 1) < most)[keys[shared]]]
        experiment = self.parting(held, train, np.isin(keys[train], keys[held]), "those it shares")
        fix = f"Remove those rows from the {self.name} set, or split again without parting them."
        finding = flattering(self._fact(shared, what), self.name, share, experiment, fix)
        return replace(finding, rows=tuple(case.numbers[shared[:ROWS_CITED]].tolist()))

    def _interleaved(self, order: str) -> Finding | None:
        train, times = self.parting.case.train, self.parting.case.table.times(order)
        early = self.outside[times[self.outside] < times[train].max()]
        if (share := len(early) / len(self.outside)) < FEW_SHARED:
            return None
        cut = max(np.quantile(times[train], 0.7, method="lower"), times[early].min())
        held, is_late = early[times[early] >= cut], times[train] >= cut
        experiment = self.parting(held, train, is_late, "rows of their own period")
        fact = self._fact(early, f"are earlier in {quoted(order)} than some training rows")
        fix = f"Split by time, so that every {self.name} row is later than every training row."
        return replace(flattering(fact, self.name, share, experiment, fix), columns=(order,))

    def _fact(self, rows: Rows, what: str) -> str:
        return f"{len(rows):,} of the {len(self.outside):,} {self.name} rows {what}"
