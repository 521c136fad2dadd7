"""What all of Fitwright's own networks are as subjects: a method, whose options can be changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from fitwright.core import options as checked
from fitwright.core.arrays import Array
from fitwright.learners.catalogue import find
from fitwright.model.record import Step
from fitwright.verbs.diagnose.case import Case
from fitwright.verbs.diagnose.networks.signs import Sign
from fitwright.verbs.diagnose.subject import Direction, Line
from fitwright.verbs.diagnose.subjects import network_settings
from fitwright.verbs.diagnose.subjects.dials import spelled
from fitwright.verbs.diagnose.subjects.recipe import Maker


@dataclass(frozen=True, eq=False, kw_only=True)
class Configured:
    case: Case
    maker: Maker
    name: str
    options: Any
    rate: float  # that its method gives to Adam
    seconds: float  # for one fit: training is cut to that
    is_affordable: bool  # whether that is about as long as the model itself had
    kind: str = "text"  # or image, or audio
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

    def having(self, **settings: Any) -> Self | None:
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

    def includes(self, other: Self) -> bool:
        return set(other.words.split(", ")) <= set(self.words.split(", "))

    def as_method(self, name: str) -> Self:
        """On the same backbone, if there is one."""
        kept = {"backbone": self.options.backbone} if hasattr(self.options, "backbone") else {}
        options = checked.build(find(name).options, kept)
        return replace(self, name=name, options=options, words=f"the method {name}")

    def variants(self, direction: Direction) -> list[Self]:
        found = network_settings.variants(self.name, self.options, direction, self.rate, self.kind)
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
    def in_smaller_batches(self) -> Self | None:
        own = vars(self.options)
        if (size := (own.get("batch_size") or 0) * own.get("accumulate", 1)) < 256:
            return None
        smaller = {"batch_size": size // 8, "accumulate": 1, "steps": 8 * own["steps"]}
        return self.having(**smaller) if self.is_affordable else None

    @cached_property
    def shallower(self) -> Self | None:
        return self.having(depth=1) if (getattr(self.options, "depth", 0) or 0) > 2 else None

    def remedies(self, sign: Sign) -> list[Self]:
        return list(filter(None, (self.having(**each) for each in network_settings.remedies(sign))))

    def without(self, columns: Sequence[str]) -> Self:
        return self  # columns that restate the target are gone before this is made

    def reweighted(self, factors: Array) -> Self:
        return replace(self, factors=factors)

    def converted(self, units: Mapping[str, Line]) -> None:
        """A model file has no place for a conversion."""
