"""Finding a pretrained checkpoint, by name or folder."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fitwright.core.budget import clock_stopped
from fitwright.core.errors import FitwrightError, quoted

_WEIGHTS = ("*.safetensors", "pytorch_model*.bin", "*.pth")
_PREPROCESSING = "preprocessor_config.json"


class UnreachableError(FitwrightError):
    """The checkpoint is not on this machine, and could not be fetched."""


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path  # it has the configuration, and the weights too unless they are yet to be fetched
    config: dict[str, Any]

    @property
    def is_timm(self) -> bool:
        return "architecture" in self.config and "pretrained_cfg" in self.config

    @property
    def is_here(self) -> bool:
        return any(any(self.folder.glob(pattern)) for pattern in _WEIGHTS)

    @property
    def preprocessing(self) -> dict[str, Any]:
        """What a transformers checkpoint says about its input, if anything."""
        path = self.folder / _PREPROCESSING
        if not path.exists() and not Path(self.name).expanduser().is_dir():
            with suppress(UnreachableError):
                path = _fetched(self.name, _PREPROCESSING)
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    def unreachable(self, error: Exception) -> FitwrightError:
        if self.is_here:
            return FitwrightError(f"Cannot load the checkpoint {self.name}: {_first_line(error)}")
        return _unreachable(self.name, error)


def find(name: str) -> Checkpoint:
    """A checkpoint that is already on this machine costs no request."""
    if Path(name).expanduser().is_dir():
        path = Path(name).expanduser() / "config.json"
    else:
        path = _fetched(name := _hub_name(name), "config.json")
    try:
        return Checkpoint(name, path.parent, dict(json.loads(path.read_bytes())))
    except (OSError, ValueError, TypeError) as error:
        raise FitwrightError(
            f"{name} is no timm or transformers checkpoint: cannot read config.json ({error})."
        ) from None


def is_cached(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(name, "model.safetensors"), str)


def _hub_name(name: str) -> str:
    import timm

    if "/" not in name and timm.is_model(name):
        try:
            return str(timm.get_pretrained_cfg(name).hf_hub_id or f"timm/{name}")
        except RuntimeError as error:  # a tag that this architecture lacks
            raise FitwrightError(str(error)) from None
    return name.removeprefix("hf-hub:").removeprefix("hf_hub:")


def _fetched(name: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, file)
        with clock_stopped():
            return Path(cached if isinstance(cached, str) else hf_hub_download(name, file))
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        raise _unreachable(name, error) from None


def _unreachable(name: str, error: Exception) -> UnreachableError:
    return UnreachableError(
        f"The checkpoint {quoted(name, 200)} is not on this machine, and could not be fetched "
        f"({type(error).__name__}). Check its name and your connection, give a folder that holds "
        "it with --set backbone=PATH, or train from scratch with --method resnet."
    )


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"
