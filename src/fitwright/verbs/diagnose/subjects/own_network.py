"""Fitwright's own networks as a subject."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fitwright.core import options as checked
from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.budget import Budget
from fitwright.data.splits import Fold
from fitwright.learners.catalogue import find
from fitwright.learners.media import scratch
from fitwright.learners.media.course import Course, Taught
from fitwright.learners.media.methods import SCRATCH
from fitwright.learners.media.teaching import ROWS_SCORED
from fitwright.model.calibration import fit_calibration
from fitwright.model.record import Step
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.networks.drift import TONE
from fitwright.verbs.diagnose.networks.signs import Sign
from fitwright.verbs.diagnose.networks.specimen import Specimen
from fitwright.verbs.diagnose.subject import Direction, Fit, Line, Swaps
from fitwright.verbs.diagnose.subjects import network_settings
from fitwright.verbs.diagnose.subjects.dials import spelled
from fitwright.verbs.diagnose.subjects.recipe import Maker


@dataclass(frozen=True, eq=False)
class OwnNetwork:
    case: Case
    course: Course  # on all of the case's rows
    maker: Maker
    name: str
    options: Any
    seconds: float  # for one fit: training is cut to that
    is_affordable: bool  # whether that is about as long as the model itself had
    words: str = ""
    origin: Any = None  # the options of the model that it is a variant of
    factors: Array | None = None
    ignored: tuple[str, ...] = ()

    by_gradient, is_ensemble, recalibrates = True, False, False

    @property
    def leader(self) -> Step:
        return Step(self.name, checked.changed(self.options), 1, None, 1.0)

    @property
    def is_changed(self) -> bool:
        return bool(self.words)

    @property
    def changes(self) -> str:
        return self.words

    @property
    def code(self) -> str:
        return self.maker.code(self)

    def build(self) -> Any:
        return self.maker.build(self)

    def having(self, **settings: Any) -> "OwnNetwork | None":
        """With those of the settings that it has. None if that changes nothing."""
        own = {name: value for name, value in settings.items() if name in vars(self.options)}
        if (options := replace(self.options, **own)) == self.options:
            return None
        origin = self.origin or self.options
        words = (
            f"{name} at its default" if value in (None, ()) else spelled({name: value})
            for name, value in vars(options).items()
            if value != getattr(origin, name)
        )
        return replace(self, options=options, origin=origin, words=", ".join(words) or "no change")

    def includes(self, other: "OwnNetwork") -> bool:
        return set(other.words.split(", ")) <= set(self.words.split(", "))

    def as_method(self, name: str) -> "OwnNetwork":
        """On the same backbone, if there is one."""
        kept = {"backbone": self.options.backbone} if hasattr(self.options, "backbone") else {}
        options = checked.build(find(name).options, kept)
        return replace(self, name=name, options=options, words=f"the method {name}")

    def variants(self, direction: Direction) -> list["OwnNetwork"]:
        can_flip = self.course.media.form.kind == "image"
        found = network_settings.variants(self.name, self.options, direction, can_flip)
        return list(filter(None, (self.having(**each) for each in found if self.is_affordable)))

    @property
    def known_signs(self) -> list[Sign]:
        loss = getattr(self.options, "loss", None)
        if self.case.target.task == "regress" or loss in (None, "cross-entropy", "hinge"):
            return []
        sentence = (
            f"The {loss} error of probabilities hardly moves a net that is confidently wrong."
        )
        return [Sign("loss-pairing", sentence)]

    @cached_property
    def in_smaller_batches(self) -> "OwnNetwork | None":
        own = vars(self.options)
        if (size := (own.get("batch_size") or 0) * own.get("accumulate", 1)) < 256:
            return None
        smaller = {"batch_size": size // 8, "accumulate": 1, "steps": 8 * own["steps"]}
        return self.having(**smaller) if self.is_affordable else None

    @cached_property
    def shallower(self) -> "OwnNetwork | None":
        return self.having(depth=1) if (getattr(self.options, "depth", 0) or 0) > 2 else None

    def remedies(self, sign: Sign) -> list["OwnNetwork"]:
        return list(filter(None, (self.having(**each) for each in network_settings.remedies(sign))))

    def specimen(self, fit: Fit) -> Specimen | None:
        """A pretrained network is known to start well."""
        if find(self.name).family != SCRATCH:
            return None
        course = replace(self.course, folds=[fit.fold])
        regimen = scratch.regimen_of(self.name, self.options, course)
        start, end = scratch.untrained(self.name, self.options, course), fit.model
        return Specimen(start, end, regimen.phase, regimen.batches(), course.hardware, rows=64)  # type: ignore[arg-type]

    def without(self, columns: Sequence[str]) -> "OwnNetwork":
        return self  # columns that restate the target are gone before this is made

    def reweighted(self, factors: Array) -> "OwnNetwork":
        return replace(self, factors=factors)

    def converted(self, units: Mapping[str, Line]) -> None:
        """A model file has no place for a conversion."""

    def train(self, fold: Fold, budget: Budget) -> Fit:
        turn = budget.within(self.seconds)
        course = replace(self.course, folds=[fold], train=fold.train)
        taught = find(self.name).function(self.options, course, turn)
        if taught.is_interrupted:
            raise KeyboardInterrupt
        fit = self.fit_of(replace(taught, seconds=turn.spent))[0]
        if len(fit.fold.valid) == len(fold.valid):
            return fit
        if taught.seconds_for_a_row * len(fold.valid) > budget.left:
            raise TimeoutError
        assert fit.predict
        return replace(
            fit, fold=replace(fit.fold, valid=fold.valid), held_out=fit.predict(fold.valid, {})
        )

    def fit_of(self, taught: Taught) -> tuple[Fit, ...]:
        """Calibrated as a finished model is. Its training rows get a calibration of their own."""
        case, folds, calibrated = self.case, taught.course.folds, taught.calibrated
        scored = case.some(folds[0].train, ROWS_SCORED)

        def on_training_rows() -> Matrix:
            predicted = taught.predict(scored)
            own = fit_calibration(case.target.link, predicted, case.y[scored], case.weight[scored])
            return own(predicted)

        def predict(rows: Rows, swaps: Swaps) -> Matrix:
            if not swaps and np.isin(rows, taught.course.order).all():
                return calibrated(taught.predict(rows))
            line = swaps.get(TONE)
            course = self.course.toned(rows, *line) if isinstance(line, tuple) else self.course
            return calibrated(course.predict(taught.net, rows))

        ends, seconds = (
            np.cumsum([len(f.valid) for f in folds]),
            taught.seconds_again or taught.seconds,
        )
        first, *others = np.split(calibrated(taught.unflattered), ends[:-1])
        net = None if taught.ending == "diverged" else taught.net
        return (
            Fit(folds[0], first, seconds, on_training_rows, predict, scored, net),
            *(Fit(*pair, seconds, None, None) for pair in zip(folds[1:], others, strict=True)),
        )
