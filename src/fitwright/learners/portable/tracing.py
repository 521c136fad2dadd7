"""From a PyTorch network to a graph."""

import copy
import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fitwright.core.errors import FitwrightError
from fitwright.learners.media.network import as_numbers, at_once, blank
from fitwright.learners.media.stored import StoredNetwork
from fitwright.learners.portable.packing import without_notes
from fitwright.learners.portable.recurrence import with_operators
from fitwright.learners.portable.stored import (
    MEDIA_INPUTS,
    TOKEN_INPUTS,
    CompiledNetwork,
    CompiledReader,
    Engine,
    Graph,
)
from fitwright.learners.tables.forms import Linear
from fitwright.learners.tables.runtime import OPSETS
from fitwright.learners.text.stored import StoredReader
from fitwright.nets.fronts import FixedPixels
from fitwright.nets.listening import Listening
from fitwright.nets.pretrained import Hearing
from fitwright.nets.text.tokens import Tokens
from fitwright.training.hardware import Hardware

_UNTRACEABLE = {"Prompted": "prompt", "Jordan": "jordan", "Prefix": "prefix", "Fourier": "fnet"}
MOST_BYTES = 2**31 - 2**24  # protobuf's limit


class OnWindows(nn.Module):
    """A network as a function of windows as they are stored: bytes, samples or tokens."""

    def __init__(self, net: Any, head: nn.Module | None = None) -> None:
        super().__init__()
        kinds = (type(each).__name__ for each in net.modules())
        if name := next(filter(None, map(_UNTRACEABLE.get, kinds)), None):
            raise FitwrightError(f"A network by {name} cannot be exported or compressed.")
        self.net, self.head = copy.deepcopy(net).cpu().eval(), head or nn.Identity()
        self.net.head = nn.Identity()
        self.is_text = hasattr(net.blueprint, "lexicon")
        if not self.is_text and net.blueprint.size and net.blueprint.mean:
            image = self.net.front[:-1](blank(net.blueprint.form))
            self.net.front[-1] = FixedPixels(self.net.front[-1], *image.shape[2:])
        if isinstance(net.body, Hearing):
            self.net.body = Listening(self.net.body)
        if self.is_text and hasattr(getattr(net.body, "model", None), "merge_and_unload"):
            self.net.body.model = self.net.body.model.merge_and_unload()

    @property
    def body(self) -> Any:
        return self.net.body

    @property
    def example(self) -> dict[str, Tensor]:
        """Of several rows and tokens, so that no size of 1 is taken for fixed."""
        if not self.is_text:
            form = self.net.blueprint.form
            return {MEDIA_INPUTS[0]: torch.from_numpy(np.ones((2, *form.shape), form.dtype))}
        ids = torch.ones(2, 7, dtype=torch.long)
        return dict(zip(TOKEN_INPUTS, (ids, ids.cumsum(1) < 7, 0 * ids), strict=True))

    def forward(self, *inputs: Tensor) -> Tensor:
        vectors = self.net.embed(Tokens(*inputs) if self.is_text else as_numbers(inputs[0]))
        with torch.autocast(vectors.device.type, enabled=False):
            return self.head(vectors.float())  # type: ignore[no-any-return]


def traced(net: nn.Module, example: dict[str, Tensor], outputs: Sequence[str] = ("y0",)) -> Any:
    """Its weights stay as they are, and are not folded together: they may have few values."""
    from onnxscript import optimizer

    if 4 * sum(weight.numel() for weight in net.parameters()) > MOST_BYTES:
        raise FitwrightError("The network is over 2 GB, which one ONNX file cannot hold.")
    free = dict.fromkeys(range(2 if "ids" in example else 1), torch.export.Dim.DYNAMIC)
    try:
        with silence():
            program = torch.onnx.export(
                _Positional(with_operators(copy.deepcopy(net).cpu())).eval(),
                tuple(example.values()),
                input_names=list(example),
                output_names=list(outputs),
                dynamic_shapes=((free,) * len(example),),
                opset_version=OPSETS[""],
                optimize=False,
                verbose=False,
            )
            assert program
            optimizer.inline(program.model)
            optimizer.fold_constants(program.model, input_size_limit=16, output_size_limit=64)
            optimizer.remove_unused_nodes(program.model)
    except Exception as error:  # tracing can fail in any way
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
        raise FitwrightError(f"PyTorch cannot turn this network into a graph: {cause}") from error
    return without_notes(program.model_proto)


def in_place_of(
    stored: StoredNetwork | StoredReader, engine: Engine, head: Linear, compares: int = 0
) -> CompiledNetwork | CompiledReader:
    rest = head, stored.encoders, stored.link
    if isinstance(stored, StoredNetwork):
        return CompiledNetwork(engine, at_once(stored.net, Hardware(torch.device("cpu"))), *rest)
    return CompiledReader(
        engine, stored.blueprint.lexicon, stored.blueprint.window, compares, *rest
    )


def as_graph(stored: StoredNetwork | StoredReader, texts: int) -> CompiledNetwork | CompiledReader:
    """The same function, for a model that has so many columns of text."""
    net, weights = OnWindows(stored.net), stored.net.head.state_dict()
    engine = Engine(Graph.of(traced(net, net.example), is_packed=False))
    head = Linear(weights["weight"].T.cpu().numpy(), weights["bias"].cpu().numpy())
    return in_place_of(stored, engine, head, net.body.width if compares(stored, texts) else 0)


def compares(stored: StoredNetwork | StoredReader, texts: int) -> bool:
    return isinstance(stored, StoredReader) and stored.parts["kind"] == "comparer" and texts > 1


class _Positional(nn.Module):
    """Gives any net one signature, by which the free sizes can be named."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, *inputs: Tensor) -> Any:
        return self.net(*inputs)


@contextmanager
def silence() -> Iterator[None]:
    """The remarks of ONNX's tools are about their own workings."""
    earlier = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with (
            warnings.catch_warnings(),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
        ):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(earlier)
