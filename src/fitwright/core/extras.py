"""Saying how to install what the base install leaves out."""

from functools import cache
from importlib.util import find_spec

from fitwright.core.errors import FitwrightError

_MODULES = {
    "nets": "torch torchvision timm accelerate PIL soundfile soxr skimage transformers peft gensim "
    "sacrebleu onnxscript torch_pruning",
    "serve": "fastapi uvicorn python_multipart",
    "cluster": "distributed",
}


def has_nets() -> bool:
    return not _missing("nets")


@cache
def require_nets(way_round: str = "") -> None:
    require_extra("nets", "Networks need", way_round)


def require_extra(name: str, opening: str = "This needs", way_round: str = "") -> None:
    if missing := _missing(name):
        raise FitwrightError(
            f"{opening} {', '.join(missing)}. In your clone of Fitwright, "
            f'run: pip install ".[{name}]"{way_round}'
        )


def _missing(extra: str) -> list[str]:
    return [name for name in _MODULES[extra].split() if find_spec(name) is None]
