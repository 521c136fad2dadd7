"""Fitwright's own networks as a subject."""

import math
from collections.abc import Callable, Mapping, Sequence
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
from fitwright.training.phases import rate_of
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.networks.drift import TONE
from fitwright.verbs.diagnose.networks.signs import Sign
from fitwright.verbs.diagnose.networks.specimen import Specimen
from fitwright.verbs.diagnose.subject import Direction, Fit, Line, Swaps
from fitwright.verbs.diagnose.subjects.dials import spelled
from fitwright.verbs.diagnose.subjects.recipe import Maker

_SOUND_START = {"activation": "relu", "batch_norm": True, "shortcuts": True}
_REMEDIES: dict[str, list[dict[str, Any]]] = {
    "loss-pairing": [{"loss": None}],
    "vanishing-gradients": [_SOUND_START],
    "exploding-gradients": [_SOUND_START | {"clip": 5.0}],
    "dead-units": [{"activation": "leaky-relu", "batch_norm": True}],
    "saddle": [_SOUND_START | {"l1": 0.0, "weight_decay": None}],
    "minimum": [_SOUND_START | {"l1": 0.0, "weight_decay": None}],
    "valley": [{"optimizer": "adamw", "learning_rate": None, "decay": "linear"}],
    "nan-loss": [{"learning_rate": None, "clip": 5.0, "batch_norm": True}],
}
_FREED: dict[str, Any] = {"dropout": 0.1, "l1": 0.0, "weight_decay": None, "augment": ()}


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

    def as_method(self, name: str) -> "OwnNetwork":
        return replace(self, name=name, options=find(name).options(), words=f"the method {name}")

    def variants(self, direction: Direction) -> list["OwnNetwork"]:
        if not self.is_affordable:
            return []
        options, found = self.options, list[dict[str, Any]]()
        if self.name == "probe":
            factor = {"richer": 1 / 8, "smaller": 8}.get(direction)
            found = (
                [{"alpha": float(f"{options.alpha * factor:.2g}")}]
                if factor and options.alpha
                else []
            )
        elif direction == "optimiser":
            found = [
                {"learning_rate": float(f"{self._rate * factor:.2g}")} for factor in (1 / 4, 4)
            ]
            found.append(
                {"optimizer": "adamw", "learning_rate": None, "decay": "linear", **_SOUND_START}
            )
        elif direction == "richer":
            width = getattr(options, "width", None)
            found = [_FREED, {"width": 4 * width, "depth": None}] if width else [_FREED]
        else:
            changes = (
                "shift",
                "zoom",
                "tone",
                "erase",
                *["flip"] * (self.course.media.form.kind == "image"),
            )
            found = [{"augment": changes}, {"dropout": 0.4, "weight_decay": None, "patience": None}]
        return list(filter(None, (self.having(**settings) for settings in found)))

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
        size = (getattr(self.options, "batch_size", 0) or 0) * getattr(
            self.options, "accumulate", 1
        )
        if size < 256 or not self.is_affordable:
            return None
        smaller = self.having(batch_size=size // 8, accumulate=1)
        return smaller and replace(
            smaller, options=replace(smaller.options, steps=8 * (self.options.steps or 0) or None)
        )

    @cached_property
    def shallower(self) -> "OwnNetwork | None":
        return self.having(depth=1) if (getattr(self.options, "depth", 0) or 0) > 2 else None

    def remedies(self, sign: Sign) -> list["OwnNetwork"]:
        found = _REMEDIES.get(sign.cause) or [
            {"learning_rate": None},
            {"learning_rate": sign.advice},
        ]
        return list(filter(None, (self.having(**settings) for settings in found)))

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
        turn, course = (
            budget.within(self.seconds),
            replace(self.course, folds=[fold], train=fold.train),
        )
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
            return fit_calibration(
                case.target.link, predicted, case.y[scored], case.weight[scored]
            )(predicted)

        def predict(rows: Rows, swaps: Swaps) -> Matrix:
            if swaps or not np.isin(rows, taught.course.order).all():
                return calibrated(
                    self.predicting(lambda course, rows: course.predict(taught.net, rows))(
                        rows, swaps
                    )
                )
            return calibrated(taught.predict(rows))

        parts = np.split(
            calibrated(taught.unflattered), np.cumsum([len(f.valid) for f in folds])[:-1]
        )
        fits = [
            Fit(fold, part, taught.seconds_again or taught.seconds, None, None)
            for fold, part in zip(folds, parts, strict=True)
        ]
        net = None if taught.ending == "diverged" else taught.net
        return replace(
            fits[0], predict_training=on_training_rows, predict=predict, scored=scored, model=net
        ), *fits[1:]

    def predicting(
        self, predict: Callable[[Course, Rows], Matrix]
    ) -> Callable[[Rows, Swaps], Matrix]:
        def with_swaps(rows: Rows, swaps: Swaps) -> Matrix:
            line = swaps.get(TONE)
            return predict(
                self.course.toned(rows, *line) if isinstance(line, tuple) else self.course, rows
            )

        return with_swaps

    @property
    def _rate(self) -> float:
        return rate_of(self.options, scratch.RATES.get(self.name, math.sqrt(1e-4 * 4e-4)))
