"""timm's and transformers' models as bodies, and how to build one again without its checkpoint."""

import inspect
import json
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn

from fitwright.core.errors import FitwrightError
from fitwright.nets.checkpoints import Checkpoint

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
USUAL_SIDE = 224
# These would have transformers fetch or run something that a configuration names.
_ACTIVE = ("auto_map", "quantization_config", "backbone", "use_pretrained_backbone")


@dataclass(frozen=True)
class Backbone:
    name: str
    body: nn.Module
    description: str  # JSON, for `rebuilt`
    mean: tuple[float, ...] = IMAGENET[0]
    spread: tuple[float, ...] = IMAGENET[1]
    side: int = USUAL_SIDE  # of the images that it was trained on
    multiple: int = 16  # that an image's sides must be

    @property
    def hears(self) -> bool:
        return isinstance(self.body, Hearing)

    def accepts(self, height: int, width: int) -> bool:
        device = next(self.body.parameters()).device
        with suppress(RuntimeError, AssertionError, ValueError), torch.no_grad():
            self.body(torch.zeros(1, len(self.mean), height, width, device=device))
            return True
        return False


class Timm(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        features = self.model.forward_features(x)
        pooled: Tensor = self.model.forward_head(features, pre_logits=True)
        if features.ndim == 3 and getattr(self.model, "global_pool", "") == "token":
            return torch.cat([pooled, features[:, self.model.num_prefix_tokens :].mean(1)], 1)
        return pooled

    def grid(self, x: Tensor) -> Tensor:
        """The features before pooling, as (count, channels, rows, columns) of a square image."""
        features: Tensor = self.model.forward_features(x)
        is_last = getattr(self.model, "output_fmt", "") == "NHWC"
        return _as_grid(features.movedim(3, 1) if is_last else features)


class Wrapped(nn.Module):
    """Its `model` is one of transformers'."""

    model: Any


class Seeing(Wrapped):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = getattr(model, "vision_model", model)
        can_stretch = "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters
        self.arguments = {"interpolate_pos_encoding": True} if can_stretch else {}

    def forward(self, x: Tensor) -> Tensor:
        """A model's own pooler is left out: many checkpoints have no weights for it."""
        states: Tensor = self.model(pixel_values=x, **self.arguments).last_hidden_state
        if states.ndim == 4:
            return states.mean((2, 3))
        return torch.cat([states[:, 0], states[:, 1:].mean(1)], 1)

    def grid(self, x: Tensor) -> Tensor:
        return _as_grid(self.model(pixel_values=x, **self.arguments).last_hidden_state)


class Hearing(Wrapped):
    """Takes waveforms of the given rate and length, through the checkpoint's own extractor."""

    def __init__(self, model: Any, extractor: Any, rate: int, samples: int) -> None:
        super().__init__()
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model
        self.extractor, self.rate, self.arguments = extractor, rate, {}
        if model.config.model_type == "whisper":  # or it would pad every clip to 30 seconds
            hop = 2 * extractor.hop_length
            count = math.ceil(samples / rate * extractor.sampling_rate / hop)
            kept = self.model.embed_positions.weight[:count].clone()
            self.model.embed_positions = nn.Embedding.from_pretrained(kept)
            self.model.config.max_source_positions = count
            self.arguments = {"max_length": count * hop}

    def forward(self, x: Tensor) -> Tensor:
        import soxr

        rate = self.extractor.sampling_rate
        sounds = [soxr.resample(sound, self.rate, rate) for sound in x.detach().cpu().numpy()]
        with torch.autocast("cpu", enabled=False):
            inputs = self.extractor(
                sounds, sampling_rate=rate, return_tensors="pt", **self.arguments
            )
        return self.summary(self.model(**inputs.to(x.device), output_hidden_states=True))

    def summary(self, output: Any) -> Tensor:
        """The last layers are specialised in spelling, so the middle counts as well."""
        states = output.hidden_states
        return torch.cat([states[len(states) // 2].mean(1), states[-1].mean(1)], 1)


def loaded(checkpoint: Checkpoint, sound: tuple[int, int] | None) -> Backbone:
    """`sound` is the rate and the length of the recordings, if the data has those."""
    try:
        return _timm(checkpoint) if checkpoint.is_timm else _transformers(checkpoint, sound)
    except FitwrightError:
        raise
    except Exception as error:  # a download or another library's loader can fail in any way
        raise checkpoint.unreachable(error) from error


def rebuilt(description: str) -> nn.Module:
    """With random weights. Only classes that the libraries register are built."""
    told = json.loads(description)
    if told["library"] == "timm":
        import timm

        create = timm.models.model_entrypoint(told["architecture"])
        return Timm(create(pretrained=False, **told["arguments"]))
    with transformers_quietly() as library:
        config = library.AutoConfig.for_model(**inert(told["config"]))
        model = library.AutoModel.from_config(config, trust_remote_code=False, dtype=torch.float32)
        if "extractor" not in told:
            return Seeing(model)
        extractor = library.FEATURE_EXTRACTOR_MAPPING[type(config)].from_dict(told["extractor"])
        return Hearing(model, extractor, *told["sound"])


def lasting_weights(net: nn.Module) -> dict[str, Tensor]:
    """transformers renames its layers between versions, but goes on reading the names that it
    writes into checkpoints. So a model file holds those."""
    from safetensors.torch import load_file

    weights = net.state_dict()
    for name, body in _of_transformers(net):
        weights = {key: each for key, each in weights.items() if not key.startswith(name + ".")}
        with transformers_quietly(), TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            body.model.save_pretrained(folder)
            for file in sorted(Path(folder).glob("*.safetensors")):
                weights |= {f"{name}.{key}": each.clone() for key, each in load_file(file).items()}
    return weights


def load_lasting(net: nn.Module, weights: dict[str, Tensor]) -> None:
    for name, body in _of_transformers(net):
        keys = [key for key in weights if key.startswith(name + ".")]
        own = {key.removeprefix(name + "."): weights.pop(key) for key in keys}
        with transformers_quietly():
            body.model, found = type(body.model).from_pretrained(
                None, config=body.model.config, state_dict=own, output_loading_info=True
            )
        if found["missing_keys"]:
            raise KeyError(min(found["missing_keys"]))
        weights |= body.state_dict(prefix=name + ".")
    net.load_state_dict(weights)


def _of_transformers(net: nn.Module) -> list[tuple[str, Any]]:
    return [(name, each) for name, each in net.named_modules() if isinstance(each, Wrapped)]


def _timm(checkpoint: Checkpoint) -> Backbone:
    import timm

    source = (
        f"local-dir:{checkpoint.folder}" if checkpoint.is_here else f"hf-hub:{checkpoint.pinned}"
    )
    settings: dict[str, Any] = {"num_classes": 0, "dynamic_img_size": True}
    model: Any
    try:
        model = timm.create_model(source, pretrained=True, **settings)
    except TypeError:  # only transformers have positions to stretch
        del settings["dynamic_img_size"]
        model = timm.create_model(source, pretrained=True, **settings)
    arguments = checkpoint.config.get("model_args", {}) | settings
    told = {
        "library": "timm",
        "architecture": checkpoint.config["architecture"],
        "arguments": arguments,
    }
    trained = model.pretrained_cfg
    patch = getattr(getattr(model, "patch_embed", None), "patch_size", None)
    return Backbone(
        checkpoint.name,
        Timm(model).eval(),
        json.dumps(told),
        tuple(trained["mean"]),
        tuple(trained["std"]),
        trained["input_size"][1],
        max(patch[0], 8) if patch else 16,
    )


def _transformers(checkpoint: Checkpoint, sound: tuple[int, int] | None) -> Backbone:
    name = checkpoint.name
    source, where = checkpoint.source
    with transformers_quietly() as library:
        model = library.AutoModel.from_pretrained(
            source, trust_remote_code=False, dtype=torch.float32, **where
        )
        told: dict[str, Any] = {
            "library": "transformers",
            "config": inert(json.loads(model.config.to_json_string(False))),
        }
        settings = checkpoint.preprocessing
        if "sampling_rate" in settings and sound:
            extractor = library.FEATURE_EXTRACTOR_MAPPING[type(model.config)].from_dict(settings)
            told |= {"extractor": json.loads(extractor.to_json_string()), "sound": sound}
            return Backbone(name, Hearing(model, extractor, *sound).eval(), json.dumps(told))
    body = Seeing(model).eval()
    if body.model.main_input_name != "pixel_values":
        raise FitwrightError(f"The checkpoint {name} is not made for this kind of data.")
    side, patch = (getattr(body.model.config, key, None) for key in ("image_size", "patch_size"))
    return Backbone(
        name,
        body,
        json.dumps(told),
        tuple(settings.get("image_mean", IMAGENET[0])),
        tuple(settings.get("image_std", IMAGENET[1])),
        side if isinstance(side, int) else USUAL_SIDE,
        max(patch, 8) if isinstance(patch, int) else 16,
    )


def _as_grid(features: Tensor) -> Tensor:
    """A transformer's patches come last, after any tokens of its own."""
    if features.ndim == 4:
        return features
    side = math.isqrt(features.shape[1])
    return features[:, -(side**2) :].mT.unflatten(2, (side, side))  # type: ignore[no-any-return]


def inert(config: dict[str, Any]) -> dict[str, Any]:
    return {
        key: inert(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not (key.startswith("_") or key.endswith("implementation") or key in _ACTIVE)
    }


@contextmanager
def transformers_quietly() -> Iterator[Any]:
    """Its report that a checkpoint's own head is unused would only alarm."""
    import transformers

    settings: Any = transformers.utils.logging
    level, had_bars = settings.get_verbosity(), settings.is_progress_bar_enabled()
    settings.set_verbosity(logging.ERROR)
    settings.disable_progress_bar()
    try:
        yield transformers
    finally:
        settings.set_verbosity(level)
        if had_bars:
            settings.enable_progress_bar()
