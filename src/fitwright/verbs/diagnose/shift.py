"""How the test inputs differ from the training inputs. No test label is used here."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.errors import quoted
from fitwright.model.diagnosis import Picture
from fitwright.report.blocks import rough
from fitwright.verbs.diagnose.case import Case, by_class
from fitwright.verbs.diagnose.evidence import bars
from fitwright.verbs.diagnose.subject import Line
from fitwright.verbs.diagnose.table import Bins

BINS = 10
LEAST_MOVE = 0.04  # the share of rows that would have to change bins
SIGNIFICANCE = 1e-3
MOST_CORRELATED = 200


def moved_share(case: Case, bins: Bins, factors: Array | float = 1.0, tests: int = 1) -> float:
    """The total variation between training and test rows, or 0 where chance explains it.

    `factors` reweights the training rows.
    """
    from scipy.special import chdtrc

    shares, sizes = [], []
    for rows, weight in (
        (case.train, case.weight[case.train] * factors),
        (case.test, case.weight[case.test]),
    ):
        shares.append(np.bincount(bins.codes[rows], weight, bins.count) / weight.sum())
        of_units = np.bincount(case.splitter.units[rows], weight)
        sizes.append(of_units.sum() ** 2 / np.square(of_units).sum())
    pooled = np.average(shares, axis=0, weights=sizes)
    used, gaps = pooled > 0, shares[0] - shares[1]
    statistic = np.sum(gaps[used] ** 2 / pooled[used]) / (1 / sizes[0] + 1 / sizes[1])
    is_real = chdtrc(max(used.sum() - 1, 1), statistic) < SIGNIFICANCE / tests
    return float(np.abs(gaps).sum() / 2) if is_real else 0.0


@dataclass(frozen=True)
class Shift:
    case: Case

    @cached_property
    def bins(self) -> dict[str, Bins]:
        """The order column is left out: it moves by nature, and validation allows for that."""
        table = self.case.table
        return {
            name: table.bins(name, self.case.train, 3 * BINS if table.is_category(name) else BINS)
            for name in table.values
            if name != table.order
        }

    @cached_property
    def moved(self) -> dict[str, float]:
        return self.moved_despite(1.0)

    def moved_despite(self, factors: Array | float) -> dict[str, float]:
        """The columns that moved, the furthest first, with the training rows so reweighted."""
        shares = {
            n: moved_share(self.case, b, factors, len(self.bins)) for n, b in self.bins.items()
        }
        return {
            n: s for n, s in sorted(shares.items(), key=lambda item: -item[1]) if s >= LEAST_MOVE
        }

    @cached_property
    def detached(self) -> list[str]:
        """Columns that look as before but no longer go with the others, as after a faulty join."""
        case, moved = self.case, self.moved
        names = [name for name in self.bins if name not in moved][:MOST_CORRELATED]
        if len(names) < 3 or case.splitter.grouped:
            return []
        codes = self._codes(names)
        with np.errstate(all="ignore"):
            old, new = (
                np.nan_to_num(np.corrcoef(codes[rows].T)) for rows in (case.train, case.test)
            )
        chance = np.sqrt(1 / len(case.train) + 1 / len(case.test))
        is_strong = (np.abs(old) > max(0.2, 5 * chance)) & ~np.eye(len(names), dtype=bool)
        is_lost = is_strong & (np.abs(new) < np.abs(old) / 3)
        found: list[str] = []
        while True:
            lost = is_lost.sum(axis=1)
            lost[lost <= 0.8 * is_strong.sum(axis=1)] = 0  # it must have lost nearly all its ties
            if not lost.any():
                return found
            found.append(names[place := int(lost.argmax())])
            is_lost[place] = is_lost[:, place] = is_strong[:, place] = False

    @cached_property
    def unreadable(self) -> list[str]:
        """Columns with gaps or levels that no training row has."""
        case, last = self.case, {name: bins.count - 1 for name, bins in self.bins.items()}
        return [
            name
            for name, bins in self.bins.items()
            if last[name] in bins.codes[case.test] and last[name] not in bins.codes[case.train]
        ]

    @cached_property
    def wild(self) -> dict[str, Array]:
        """By column, a few test values far outside the training range, such as -999 for a gap."""
        case, found = self.case, {}
        for name in self.bins:
            old, new = (case.table.values[name][rows] for rows in (case.train, case.test))
            if case.table.columns[name].kind == "number" and len(old := old[np.isfinite(old)]):
                is_wild = np.abs(new / 2 - np.median(old) / 2) > 1.5 * np.ptp(old) + 1e-9
                if is_wild.sum() >= 5 and is_wild.mean() < 0.5:
                    found[name] = new[is_wild]
        return found

    def conversion(self, name: str) -> Line | None:
        """The change of unit that would give the test values their training distribution."""
        if self.case.table.columns[name].kind != "number" or name in self.detached:
            return None
        sides = [self.case.table.values[name][rows] for rows in (self.case.train, self.case.test)]
        if all((side == 0).mean() > 0.5 for side in sides):
            sides = [side[side != 0] for side in sides]
        if not all(np.isfinite(side).sum() >= 20 for side in sides):
            return None
        old, new = (
            np.quantile(side[np.isfinite(side)], np.linspace(0.02, 0.98, 97)) for side in sides
        )
        if not (np.ptp(old) and np.ptp(new)):
            return None
        factor, ratio = old.std() / new.std(), np.abs(old).sum() / np.abs(new).sum()
        lines = [  # the simplest first
            (10.0 ** round(np.log10(ratio)), 0),
            (1, np.median(old - new)),
            (ratio, 0),
            (factor, old.mean() - factor * new.mean()),
        ]
        for factor, term in lines:
            line = float(f"{factor:.4g}"), float(f"{term:.4g}")
            if np.abs(new * line[0] + line[1] - old).mean() < 0.12 * old.std():
                return None if line == (1, 0) else line
        return None

    def donors(self, name: str, rows: Rows, source: Rows) -> Rows:
        """For each of `rows`, a row of `source` whose value has the same rank there."""
        values, random = self.case.table.values[name], np.random.default_rng(0)
        if name in self.detached:
            return random.choice(source, len(rows))
        is_gap = np.isnan(values)
        known = source[~is_gap[source]]
        if not len(known):
            return random.choice(source, len(rows))
        places = np.empty(len(rows))
        filled = np.where(is_gap[rows], values[random.choice(known, len(rows))], values[rows])
        places[np.lexsort((random.random(len(rows)), filled))] = np.arange(len(rows)) / len(rows)
        donors = known[np.argsort(values[known])][(places * len(known)).astype(int)]
        if len(gaps := source[is_gap[source]]):  # the rows' own gaps stay, as far as they go
            count = round(len(rows) * len(gaps) / len(source))
            donors[np.lexsort((random.random(len(rows)), ~is_gap[rows]))[:count]] = gaps[0]
        return np.asarray(donors)

    def likeness(self, names: list[str], rows: Rows) -> Array:
        """Weights that make `rows` resemble the test rows in these columns, by iterated scaling."""
        case, factors = self.case, np.ones(len(rows))
        for bins in [self.bins[name] for name in names] * 3:
            wanted = np.bincount(bins.codes[case.test], case.weight[case.test], bins.count) + 0.01
            present = np.bincount(bins.codes[rows], factors * case.weight[rows], bins.count)
            factors = factors * (wanted / (present + 1e-9))[bins.codes[rows]]
            factors = np.minimum(factors / factors.mean(), 30)
        return factors

    def unfamiliar(self, name: str) -> float:
        """The share of test rows with values that training rows all but lack."""
        bins, case = self.bins[name], self.case
        is_rare = np.bincount(bins.codes[case.train], minlength=bins.count) < len(case.train) / 200
        return float(is_rare[bins.codes[case.test]].mean())

    def is_recoded(self, name: str) -> bool | None:
        """Whether the column is recorded differently, as opposed to the rows being other rows.

        Other rows would have brought along the columns that are related to this one. If none is,
        there is no telling.
        """
        case, values = self.case, self.case.table.values[name]
        new_gaps = np.isnan(values[case.test]).mean() - np.isnan(values[case.train]).mean()
        factor, _ = self.conversion(name) or (1, 0)
        if name in (*self.detached, *self.wild) or new_gaps > 0.2 or not 0.25 < factor < 4:
            return True
        codes = self._codes([name, *(other for other in self.bins if other != name)])
        old = codes[case.train]
        own, *seen = codes[case.test].mean(axis=0)
        foreseen = own * (old[:, 0] @ old[:, 1:]) / len(old)
        if np.abs(foreseen).max(initial=0) < max(0.1, 4 * abs(own) / np.sqrt(len(old))):
            return None
        return bool(seen @ foreseen < 0.35 * (foreseen @ foreseen))

    def _codes(self, names: list[str]) -> Matrix:
        """The columns' bins, standardised by the training rows."""
        codes = np.column_stack([self.bins[name].codes for name in names[:MOST_CORRELATED]])
        old = codes[self.case.train]
        return np.asarray((codes - old.mean(axis=0)) / (old.std(axis=0) + 0.01))

    def told(self, name: str) -> str:
        if (wild := self.wild.get(name)) is not None and not self.conversion(name):
            return f"{quoted(name)} ({len(wild):,} rows far out of range, such as {rough(wild[0])})"
        if name in self.detached:
            return f"{quoted(name)} (the same values, but no longer in step with other columns)"
        case, table = self.case, self.case.table
        values, bins = table.values[name], self.bins[name]
        before, after = (values[rows] for rows in (case.train, case.test))
        gaps = [np.isnan(side).mean() for side in (before, after)]
        if table.columns[name].kind == "number" and abs(gaps[1] - gaps[0]) < 0.1 and max(gaps) < 1:
            spans = (
                " to ".join(rough(q) for q in np.nanquantile(side, [0.1, 0.9]))
                for side in (after, before)
            )
            return f"{quoted(name)} (mostly {next(spans)}, and was {next(spans)})"
        old, new = self._shares(bins)
        code = int((new - old).argmax())
        return (
            f"{quoted(name)} ({bins.label(code)} in {new[code]:.0%} of rows, and was "
            f"{old[code]:.0%})"
        )

    def picture(self, name: str) -> Picture:
        bins = self.case.table.bins(name, self.case.train, 6)
        old, new = self._shares(bins)
        shown = np.sort(np.argsort(-np.maximum(old, new))[:12])
        shown = shown[np.maximum(old, new)[shown] >= 0.01]
        labels = [bins.label(code) for code in shown]
        return bars(
            f"Share of rows by {name}", labels, training_rows=old[shown], test_rows=new[shown]
        )

    def _shares(self, bins: Bins) -> list[Array]:
        sides = (self.case.train, self.case.test)
        return [np.bincount(bins.codes[rows], minlength=bins.count) / len(rows) for rows in sides]


def class_factors(case: Case, rows: Rows, predicted: Matrix, on_test: Matrix) -> Array:
    """How many times as common each class must be, to give the test rows' average prediction.

    This is black-box shift estimation (Lipton, Wang and Smola, 2018), with probabilities.
    """
    from scipy.optimize import nnls

    weight = case.weight[rows] / case.weight[rows].sum()
    truth = by_class(case.y[rows]) * weight[:, None]
    wanted = np.average(by_class(on_test), 0, case.weight[case.test])
    factors = np.clip(
        nnls(np.nan_to_num(by_class(predicted)).T @ truth, np.nan_to_num(wanted))[0], 0.02, 100
    )
    return np.asarray(factors / (factors @ truth.sum(axis=0)))
