"""A scikit-learn estimator or pipeline as a subject."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.core.errors import listing
from fitwright.data.splits import Fold
from fitwright.verbs.diagnose.subject import Direction, Fit, Line, Swaps, scored_rows
from fitwright.verbs.diagnose.subjects import anatomy, training, wraps
from fitwright.verbs.diagnose.subjects.dials import Settings, spelled
from fitwright.verbs.diagnose.subjects.families import family_of
from fitwright.verbs.diagnose.subjects.original import Original
from fitwright.verbs.diagnose.subjects.wraps import Wrap

_DIVERGED = re.compile("non-finite parameter|under-/overflow")  # scikit-learn's words for it


@dataclass(frozen=True, eq=False)
class EstimatorSubject:
    original: Original
    settings: Settings = field(default_factory=dict)
    added: tuple[Wrap, ...] = ()
    ignored: tuple[str, ...] = ()

    @property
    def changes(self) -> str:
        short = {name.rpartition("__")[2]: value for name, value in self.settings.items()}
        words = [spelled(short), *(wrap.words for wrap in self.added)]
        return " and ".join(filter(None, words)) or f"no {listing(self.ignored)}"

    @property
    def code(self) -> str:
        start = f"clone({self.original.name})" + f".set_params({spelled(self.settings)})" * bool(
            self.settings
        )
        imports = ["from sklearn.base import clone", *self.original.imports]
        return wraps.script(start, self._wraps, self.original.core_path, imports)

    @property
    def by_gradient(self) -> bool:
        return self.original.by_gradient

    @property
    def is_ensemble(self) -> bool:
        """An unknown estimator may be one. If it can be bagged, that tests its variance."""
        family = self.original.family
        return family.is_ensemble if family else self.original.can_be_bagged

    @property
    def recalibrates(self) -> bool:
        is_machine = anatomy.settings_of(self.original.core).get("probability") is True
        return is_machine or anatomy.has(self.original.estimator, "CalibratedClassifierCV")

    def variants(self, direction: Direction) -> list["EstimatorSubject"]:
        changed = [replace(self, settings=self.settings | each) for each in self._turns(direction)]
        more = self._more_wraps(direction)
        if not more or set(more) & set(self.added):
            return changed
        wrapped = replace(self, added=(*self.added, *more))
        if direction == "smaller":
            return [*changed, wrapped]
        both = [replace(wrapped, settings=each.settings) for each in changed[:1]]
        return [wrapped, *both, *changed]  # either alone may get nowhere

    def without(self, columns: Sequence[str]) -> "EstimatorSubject":
        known = [name for name in columns if name in self.original.inputs.keys]
        return replace(self, ignored=(*self.ignored, *known)) if known else self

    def reweighted(self, factors: Array) -> "EstimatorSubject | None":
        if not hasattr(self.original.estimator, "predict_proba") or self.original.tilts_classes:
            return None
        pairs = zip(self.original.inputs.case.labels, factors, strict=True)
        wrap = wraps.new_shares({label: float(f"{factor:.3g}") for label, factor in pairs})
        return replace(self, added=(*self.added, wrap))

    def converted(self, units: Mapping[str, Line]) -> "EstimatorSubject":
        wrap = wraps.new_units(
            {self.original.inputs.keys[name]: line for name, line in units.items()}
        )
        return replace(self, added=(*self.added, wrap))

    def train(self, fold: Fold, budget: Budget) -> Fit:
        inputs, scored = self.original.inputs, scored_rows(fold)
        estimator = anatomy.for_a_trial(self._unfitted())
        is_probed = not (self.settings or self.added)  # only then is the fitted estimator needed
        asked = [inputs.take(fold.valid), inputs.take(scored)]
        job = (
            estimator,
            *inputs.lesson(estimator, fold.train),
            asked,
            inputs.is_classifier,
            is_probed,
        )
        try:
            (held_out, seen), seconds, fitted = self.original.run(budget.left, training.trial, *job)
        except ValueError as error:
            if not _DIVERGED.search(str(error)):
                raise
            return Fit(
                fold, inputs.diverged(fold.valid), 0.1, partial(inputs.diverged, scored), None
            )
        reader = partial(inputs.reader, is_tilted=self.original.tilts_classes)
        read = reader(fold.valid, held_out)

        def predict(rows: Rows, swaps: Swaps) -> Matrix:
            return read(training.answers(fitted, inputs.take(rows, swaps), inputs.is_classifier))

        return Fit(
            fold,
            read(held_out),
            seconds,
            lambda: reader(scored, seen)(seen),
            predict if is_probed else None,
        )

    def build(self) -> Any:
        return self.original.inputs.fitted(self._unfitted())

    def _turns(self, direction: Direction) -> Iterator[Settings]:
        scales = self.original.scales
        if wraps.scaled_inputs() in self.added:
            scales = replace(scales, variance=1.0)
        if wraps.SCALED_TARGET in self.added:
            scales = replace(scales, spread=1.0)
        for prefix, part in reversed(list(anatomy.parts(self._with_settings()))):
            settings = anatomy.settings_of(part)
            if family := family_of(part, settings, scales):
                for change in family.changes(settings, direction):
                    yield {prefix + name: value for name, value in change.items()}

    def _more_wraps(self, direction: Direction) -> list[Wrap]:
        """The experiments that need no knowledge of the settings."""
        original, name = self.original, type(self.original.core).__name__
        if direction != "smaller":
            is_due = direction == ("optimiser" if self.by_gradient else "richer")
            return original.scalings if is_due else []
        if name == "LinearRegression":
            return [wraps.RIDGE]
        is_due = original.can_be_bagged and (not original.family or name.startswith("DecisionTree"))
        return [wraps.bagged(original.inputs.is_classifier)] * is_due

    @property
    def _wraps(self) -> list[Wrap]:
        """Those around the core come first, while its path still leads to it."""
        keys = [self.original.inputs.keys[name] for name in self.ignored]
        return sorted(self.added, key=lambda wrap: not wrap.is_around_core) + [
            wraps.ignoring(keys)
        ] * bool(keys)

    def _with_settings(self) -> Any:
        estimator = anatomy.copy(self.original.estimator)
        return estimator.set_params(**self.settings) if self.settings else estimator

    def _unfitted(self) -> Any:
        return wraps.wrapped(self._with_settings(), self._wraps, self.original.core_path)
