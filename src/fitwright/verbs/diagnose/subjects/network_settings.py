"""Which settings of Fitwright's own networks to try, for a sign or in a direction."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from fitwright.training.phases import rate_of
from fitwright.verbs.diagnose.networks.signs import Sign
from fitwright.verbs.diagnose.subject import Direction

Settings: TypeAlias = dict[str, Any]  # those that a method lacks are passed over
_SOUND_START = {"activation": "relu", "batch_norm": True, "shortcuts": True}
_USUAL_TRAINING = {"optimizer": "adamw", "learning_rate": None, "decay": "linear"}
_UNPENALISED = {"l1": 0.0, "weight_decay": None}
_REMEDIES: dict[str, Settings] = {
    "loss-pairing": {"loss": None},
    "vanishing-gradients": _SOUND_START,
    "exploding-gradients": _SOUND_START | {"clip": 5.0},
    "dead-units": {"activation": "leaky-relu", "batch_norm": True},
    "saddle": _SOUND_START | _UNPENALISED,
    "minimum": _SOUND_START | _UNPENALISED,
    "valley": _USUAL_TRAINING,
    "nan-loss": {"learning_rate": None, "clip": 5.0, "batch_norm": True},
}
_CHANGES = ("shift", "zoom", "tone", "erase")


def remedies(sign: Sign) -> list[Settings]:
    if sign.cause in _REMEDIES:
        return [_REMEDIES[sign.cause]]
    return [{"learning_rate": rate} for rate in (None, sign.advice)]


def variants(
    name: str, options: Any, direction: Direction, adams_rate: float, kind: str
) -> Iterator[Settings]:
    if name == "probe":
        if options.alpha and direction != "optimiser":
            yield {"alpha": _rounded(options.alpha * (8 if direction == "smaller" else 1 / 8))}
    elif direction == "optimiser":
        rate = rate_of(options, adams_rate)
        yield from ({"learning_rate": _rounded(rate * factor)} for factor in (1 / 4, 4))
        yield _USUAL_TRAINING | _SOUND_START
        yield {"steps": max(3 * (options.steps or 0), 100)}
    elif direction == "richer":
        yield {"dropout": 0.1} | _UNPENALISED | ({} if kind == "text" else {"augment": ("none",)})
        yield {"rank": 4 * getattr(options, "rank", 0)}
        if width := getattr(options, "width", None):
            yield {"width": 4 * width, "depth": None}
    else:
        if kind != "text":
            yield {"augment": (*_CHANGES, "flip") if kind == "image" else _CHANGES}
        yield {"dropout": 0.4, "weight_decay": None, "patience": None}


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
