"""Where a text network's body comes from, and how it goes into a model file and out again."""

import copy
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from fitwright.core import options as checked
from fitwright.core.arrays import Array
from fitwright.core.errors import FitwrightError
from fitwright.learners.backbones import fetching
from fitwright.learners.options import LayerTransfer
from fitwright.learners.text.lexicon import Lexicon
from fitwright.learners.text.options import Frugal
from fitwright.learners.text.stored import TextBlueprint
from fitwright.learners.weights import as_arrays, filled
from fitwright.nets import checkpoints
from fitwright.nets.anatomy import layers_numbered
from fitwright.nets.pretrained import inert
from fitwright.nets.text import borrowed, shapes
from fitwright.nets.text.borrowed import Borrowed, Role
from fitwright.nets.text.decoders import RecurrentDecoder, TransformerDecoder
from fitwright.nets.text.frugal import adapted
from fitwright.nets.text.recurrent import Recurrent
from fitwright.nets.text.tokens import Body
from fitwright.nets.text.transformer import Transformer
from fitwright.store import archive
from fitwright.training.hardware import Hardware

N = TypeVar("N", bound=nn.Module)
USUAL_WINDOW, LEAST_WINDOW = 256, 32
UPPER_LAYERS = 2  # times the step size, when they alone are trained
FRUGAL_RATES = {"lora": 1e-3, "adapter": 2e-3, "prefix": 2e-2, "soft-prompt": 2e-2}
_SHAPES = {"transformer": shapes.Mixers, "causal-transformer": shapes.Heads}


@dataclass(frozen=True)
class Start:
    """A body as a training finds it, with the step size that suits Adam there."""

    blueprint: TextBlueprint
    body: Body
    rate: float
    name: str = ""  # of its checkpoint, pinned

    def for_tuning(self, method: str, options: Any) -> "Start":
        """On a copy. Word vectors stay: most are never seen, yet all would slow each step."""
        body, blueprint = copy.deepcopy(self.body), self.blueprint
        if not isinstance(options, Frugal):
            if isinstance(body, Borrowed):
                body.model.get_input_embeddings().requires_grad_(False)
            if not isinstance(options, LayerTransfer):
                return replace(self, body=body)
            for layer in layers_numbered(options.frozen, body):
                layer.requires_grad_(False)
            return replace(self, body=body, rate=UPPER_LAYERS * self.rate)
        if not isinstance(body, Borrowed):
            raise FitwrightError(f"{method} needs a transformers checkpoint. Use fine-tune.")
        how = {
            "frugal": (method, options.rank),
            "is_reference": "@" in self.name and not options.whole,
        }
        window = blueprint.window - options.rank * (method in ("prefix", "soft-prompt"))
        blueprint = replace(blueprint, settings=blueprint.settings | how, window=max(window, 8))
        return Start(
            blueprint, adapted(body, method, options.rank), FRUGAL_RATES[method], self.name
        )


def fresh(
    architecture: str, options: Any, texts: Sequence[str], is_folded: bool, parts: int = 1
) -> Start:
    """With a vocabulary and a window learned from the texts, so many of which make one input."""
    lexicon = Lexicon.learned(texts, options.vocabulary, is_folded)
    lengths = list(map(len, lexicon.ids(texts[:: 1 + len(texts) // 2000])))
    usual = np.clip(parts * np.quantile(lengths, 0.995) + 3, LEAST_WINDOW, USUAL_WINDOW)
    settings = {name: getattr(options, name) for name in checked.names(_shape_of(architecture))}
    blueprint = TextBlueprint(lexicon, options.size or int(usual), architecture, settings)
    try:
        return Start(blueprint, body_of(blueprint), 3e-3 if "transformer" in architecture else 6e-3)
    except ValueError as error:
        raise FitwrightError(f"These settings make no {architecture}: {error}.") from None


def pretrained(
    name: str, role: Role, window: int | None, hardware: Hardware, usual: int = USUAL_WINDOW
) -> Start:
    if name.endswith(".fw"):
        return _of_a_model_file(name, role)
    checkpoint = checkpoints.find(name)
    with fetching(checkpoint), hardware.own_randomness(0):
        body, tokenizer = borrowed.loaded(checkpoint, role)
    config = body.model.config
    most = min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 10**6) - 2)
    if window and window > most:
        raise FitwrightError(f"{checkpoint.name} reads at most {most} tokens at once. Lower size.")
    described = json.dumps(inert(json.loads(config.to_json_string(False))))
    settings = {"name": checkpoint.pinned, "role": role, "config": described}
    lexicon = Lexicon.borrowed(tokenizer, checkpoint.name)
    blueprint = TextBlueprint(lexicon, window or min(usual, most), "pretrained", settings)
    return Start(blueprint, body.to(hardware.device), 0.04 / body.width, checkpoint.pinned)


def body_of(blueprint: TextBlueprint) -> Body:
    """Its weights are yet to be filled in, except those that a reference supplies."""
    architecture, settings = blueprint.architecture, blueprint.settings
    if architecture == "pretrained":
        if blueprint.reference:
            checkpoint = checkpoints.find(blueprint.reference)
            base, _ = borrowed.loaded(checkpoint, settings["role"])
        else:
            base = borrowed.rebuilt(json.loads(settings["config"]), settings["role"])
        return adapted(base, *settings["frugal"]) if settings.get("frugal") else base
    shape, words = checked.build(_shape_of(architecture), settings), len(blueprint.lexicon)
    cell: Any = architecture.removeprefix("causal-")
    if cell == architecture:
        return (
            Transformer(shape, words, blueprint.window)
            if cell == "transformer"
            else Recurrent(cell, shape, words, blueprint.window)
        )
    if cell == "transformer":
        return TransformerDecoder(shape, words)
    return RecurrentDecoder(cell, shape, words)


def kept(net: Any) -> tuple[TextBlueprint, dict[str, Array]]:
    """What a model file holds of a net that has a `blueprint` and a `body`."""
    blueprint = net.blueprint
    if blueprint.architecture != "pretrained" or not isinstance(blueprint, TextBlueprint):
        return blueprint, as_arrays(net)
    if blueprint.reference:
        return blueprint, {
            name: w.detach().cpu().numpy().copy() for name, w in _trained(net).items()
        }
    if blueprint.settings.get("frugal", [""])[0] == "lora":
        net = copy.deepcopy(net)
        net.body.model = net.body.model.merge_and_unload()
        blueprint = replace(blueprint, settings=blueprint.settings | {"frugal": None})
    return blueprint, {name: _halved(array) for name, array in as_arrays(net).items()}


def refilled(build: Callable[[], N], blueprint: Any, weights: Mapping[str, Array]) -> N:
    if not getattr(blueprint, "reference", ""):
        return filled(build, {name: _whole(array) for name, array in weights.items()})

    def load(net: nn.Module, own: dict[str, torch.Tensor]) -> None:
        for name, weight in _trained(net).items():
            weight.data.copy_(own[name])

    return filled(build, weights, load)


def _shape_of(architecture: str) -> type:
    is_causal = architecture.startswith("causal")
    return _SHAPES.get(architecture, shapes.TextLayers if is_causal else shapes.Recurrence)


def _of_a_model_file(name: str, role: Role) -> Start:
    model = archive.read(Path(name).expanduser())
    skill = getattr(getattr(model, "solver", None), "skill", None)
    if skill is None or model.task not in ("embed", "generate") or role:
        raise FitwrightError(
            f"{name} cannot be the backbone here. A model from masked-lm or causal-lm can, to "
            "classify, regress or tag."
        )
    if skill.blueprint.architecture == "pretrained":
        raise FitwrightError(
            f"{name} rests on {skill.blueprint.settings['name']}. Name that instead."
        )
    return Start(skill.blueprint, skill.body, 5e-4, name)


def _trained(net: nn.Module) -> dict[str, nn.Parameter]:
    return {name: weight for name, weight in net.named_parameters() if weight.requires_grad}


def _halved(array: Array) -> Array:
    """A large matrix loses nothing that matters in 16 bits."""
    is_large = array.dtype == np.float32 and array.size > 2**16
    return array.astype(np.float16) if is_large and max(array.max(), -array.min()) < 6e4 else array


def _whole(array: Array) -> Array:
    return array.astype(np.float32) if array.dtype == np.float16 else array
