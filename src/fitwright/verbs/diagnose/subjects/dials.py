"""Settings that make a model richer, smaller or better trained, and the changes worth trying."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from fitwright.verbs.diagnose.subject import Direction

Settings: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Dial:
    """A setting with a ladder of values, from the most constrained to the richest."""

    names: str  # the setting's name, then any aliases, with spaces between
    ladder: Sequence[Any]
    usual: Any
    unset: Any = None  # what leaving it out amounts to; if None, such a dial is not turned

    def name(self, settings: Mapping[str, Any]) -> str:
        """An alias that is in use overrides the main name, or clashes with it."""
        main, *aliases = self.names.split()
        return next((alias for alias in aliases if settings.get(alias) is not None), main)

    def beyond(self, settings: Mapping[str, Any], way: int) -> list[Any]:
        """The rungs past the present value, upwards if `way` is 1 and downwards if -1."""
        value = settings.get(self.name(settings))
        if not isinstance(value, int | float | tuple | list) and not hasattr(value, "dtype"):
            value = self.unset
        if value is None:
            return []
        sign = way if _size(self.ladder[-1]) > _size(self.ladder[0]) else -way
        size = _size(value)
        return [
            rung
            for rung in self.ladder[::way]
            if (_size(rung) > 1.4 * size if sign > 0 else _size(rung) < size / 1.4)
        ]


def _size(value: Any) -> float:
    total = float(sum(value) if isinstance(value, tuple | list) else value)
    return math.inf if total < 0 else total  # LightGBM spells "no limit" as -1


@dataclass(frozen=True)
class Family:
    capacity: Sequence[Dial] = ()
    steps: Sequence[Dial] = ()  # the optimiser's step sizes, which are turned both ways
    patience: Sequence[Dial] = ()  # how long it trains, which is only ever raised
    unconstrained: Mapping[str, Any] = field(default_factory=dict)  # values that lift other limits
    sound: Mapping[str, Any] = field(default_factory=dict)  # the optimiser's other settings
    extra: Mapping[Direction, Sequence[Settings]] = field(default_factory=dict)
    by_gradient: bool = False
    is_ensemble: bool = False

    def changes(self, settings: Mapping[str, Any], direction: Direction) -> Iterator[Settings]:
        """First all the dials back to their usual places at once, then one rung on each."""
        if direction == "optimiser":
            turns = [(dial, way) for dial in self.steps for way in (1, -1)]
            turns += [(dial, 1) for dial in self.patience]
            reset = dict(self.sound)
        else:
            turns = [(dial, 1 if direction == "richer" else -1) for dial in self.capacity]
            reset = dict(self.unconstrained) if direction == "richer" else {}
        reset = {name: value for name, value in reset.items() if settings.get(name) is not None}
        singles = []
        for dial, way in turns:
            rungs = dial.beyond(settings, way)
            if dial.usual in rungs:
                reset[dial.name(settings)] = dial.usual
            # The usual place, or the next rung; a lone dial also tries the rung before its usual.
            place = rungs.index(dial.usual) if dial.usual in rungs else 0
            tried = rungs[max(place - (len(turns) == 1), 0) : place + 1]
            singles += [{dial.name(settings): rung} for rung in tried]
        for change in (reset, *singles, *self.extra.get(direction, ())):
            if news := {k: v for k, v in change.items() if repr(settings.get(k)) != repr(v)}:
                yield news


def spelled(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in settings.items())
