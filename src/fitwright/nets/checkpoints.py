"""Finding a pretrained checkpoint, by name or folder."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fitwright.core.budget import clock_stopped
from fitwright.core.errors import FitwrightError, quoted

_WEIGHTS = ("*.safetensors", "pytorch_model*.bin", "*.pth")
_VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")
_PREPROCESSING = "preprocessor_config.json"


class UnreachableError(FitwrightError):
    """The checkpoint is not on this machine, and could not be fetched."""


@dataclass(frozen=True)
class Checkpoint:
    name: str
    folder: Path  # it has the configuration, and the weights too unless they are yet to be fetched
    config: dict[str, Any]
    revision: str | None = None  # a commit on the hub; a folder has none

    @property
    def pinned(self) -> str:
        return f"{self.name}@{self.revision}" if self.revision else self.name

    @property
    def source(self) -> tuple[str, dict[str, Any]]:
        """The arguments for transformers' loaders. What is here costs no request."""
        is_text = "vocab_size" in self.config and not (self.folder / _PREPROCESSING).exists()
        if not self.revision or (self.is_here and (not is_text or self._has(_VOCABULARIES))):
            return str(self.folder), {}
        return self.name, {"revision": self.revision}

    @property
    def is_timm(self) -> bool:
        return "architecture" in self.config and "pretrained_cfg" in self.config

    @property
    def is_here(self) -> bool:
        return self._has(_WEIGHTS)

    @property
    def preprocessing(self) -> dict[str, Any]:
        """What a transformers checkpoint says about its input, if anything."""
        path = self.folder / _PREPROCESSING
        if not path.exists() and self.revision:
            with suppress(UnreachableError):
                path = _fetched(self.name, _PREPROCESSING, self.revision)
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    def _has(self, patterns: tuple[str, ...]) -> bool:
        return any(any(self.folder.glob(pattern)) for pattern in patterns)

    def unreachable(self, error: Exception) -> FitwrightError:
        if self.is_here:
            return FitwrightError(f"Cannot load the checkpoint {self.name}: {_first_line(error)}")
        return _unreachable(self.name, error)


def find(name: str) -> Checkpoint:
    """A checkpoint that is already on this machine costs no request."""
    if Path(name).expanduser().is_dir():
        path, revision = Path(name).expanduser() / "config.json", None
    else:
        name, _, wanted = name.partition("@")
        path = _fetched(name := _hub_name(name), "config.json", wanted or None)
        revision = path.parent.name  # the hub's cache has a folder for each commit
    try:
        return Checkpoint(name, path.parent, dict(json.loads(path.read_bytes())), revision)
    except (OSError, ValueError, TypeError) as error:
        raise FitwrightError(
            f"{name} is no timm or transformers checkpoint: cannot read config.json ({error})."
        ) from None


def is_cached(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(name, "model.safetensors"), str)


def _hub_name(name: str) -> str:
    if "/" in name:
        return name.removeprefix("hf-hub:").removeprefix("hf_hub:")
    import timm

    if timm.is_model(name):
        try:
            return str(timm.get_pretrained_cfg(name).hf_hub_id or f"timm/{name}")
        except RuntimeError as error:  # a tag that this architecture lacks
            raise FitwrightError(str(error)) from None
    return name


def _fetched(name: str, file: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, file, revision=revision)
        with clock_stopped():
            return Path(
                cached
                if isinstance(cached, str)
                else hf_hub_download(name, file, revision=revision)
            )
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        raise _unreachable(name, error) from None


def _unreachable(name: str, error: Exception) -> UnreachableError:
    return UnreachableError(
        f"The checkpoint {quoted(name, 200)} is not on this machine, and could not be fetched "
        f"({type(error).__name__}). Check its name and your connection, give a folder that holds "
        "it with --set backbone=PATH, or name a --method that needs no download."
    )


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"
