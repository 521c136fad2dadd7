"""Saying how to install what the base install leaves out."""

from functools import cache
from importlib.util import find_spec

from fitwright.core.errors import FitwrightError

_NETS = (
    "torch",
    "torchvision",
    "timm",
    "accelerate",
    "PIL",
    "soundfile",
    "soxr",
    "skimage",
    "transformers",
    "peft",
    "gensim",
    "sacrebleu",
)


def has_nets() -> bool:
    return all(map(find_spec, _NETS))


@cache
def require_nets(way_round: str = "") -> None:
    if missing := [name for name in _NETS if find_spec(name) is None]:
        raise FitwrightError(
            f"Networks need {', '.join(missing)}. In your clone of Fitwright, "
            f'run: pip install ".[nets]"{way_round}'
        )
