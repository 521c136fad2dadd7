"""Adapting a pretrained body by training few weights."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from fitwright.core.errors import FitwrightError
from fitwright.nets.text.borrowed import Borrowed
from fitwright.nets.text.tokens import Body, Tokens


def adapted(base: Borrowed, kind: str, size: int) -> Body:
    """The base is frozen. `size` is a rank, or a number of vectors."""
    base.requires_grad_(False)
    if kind != "lora":
        return {"adapter": Adapters, "prefix": Prefix, "soft-prompt": SoftPrompt}[kind](base, size)
    from peft import LoraConfig, get_peft_model

    # PEFT finds out itself which layers are stored transposed, and warns if it was not told.
    is_transposed = any(type(each).__name__ == "Conv1D" for each in base.modules())
    settings = LoraConfig(
        r=size, lora_alpha=2 * size, target_modules="all-linear", fan_in_fan_out=is_transposed
    )
    base.model = get_peft_model(base.model, settings)
    return base


class Adapters(Body):
    """A narrow residual layer after each of the base's (Houlsby et al., 2019)."""

    def __init__(self, base: Borrowed, rank: int) -> None:
        super().__init__()
        self.base, self.width = base, base.width
        self.adapters = nn.ModuleList(
            nn.Sequential(nn.Linear(base.width, rank), nn.GELU(), _silent(rank, base.width))
            for _ in base.blocks
        )

    def forward(self, tokens: Tokens) -> Tensor:
        with ExitStack() as hooks:
            for block, adapter in zip(self.base.blocks, self.adapters, strict=True):
                hooks.enter_context(block.register_forward_hook(partial(_through, adapter)))
            return self.base(tokens)  # type: ignore[no-any-return]


class SoftPrompt(Body):
    """Learned vectors stand before the text as if they were tokens (Lester et al., 2021)."""

    def __init__(self, base: Borrowed, count: int) -> None:
        super().__init__()
        self.base, self.width = base, base.width
        size = base.model.get_input_embeddings().embedding_dim
        self.prompt = nn.Parameter(0.03 * torch.randn(count, size))

    def forward(self, tokens: Tokens) -> Tensor:
        words, count = self.base.model.get_input_embeddings()(tokens.ids), len(self.prompt)
        vectors = torch.cat([self.prompt.expand(len(words), -1, -1), words], 1)
        output = self.base.output(_after(count, tokens), inputs_embeds=vectors)
        return output.last_hidden_state[:, count:]  # type: ignore[no-any-return]


class Prefix(Body):
    """Learned states join the text's at every layer, to be attended to (Li and Liang, 2021).
    They come last, so that the text keeps its positions; hence the base must read both ways."""

    def __init__(self, base: Borrowed, count: int) -> None:
        super().__init__()
        self.base, self.width = base, base.width
        if any(getattr(each, "is_causal", False) for each in base.modules()):
            raise FitwrightError("prefix needs a backbone that reads both ways. Try soft-prompt.")
        self.prefixes = nn.Parameter(0.1 * torch.randn(len(base.blocks), count, base.width))

    def forward(self, tokens: Tokens) -> Tensor:
        count = self.prefixes.shape[1]
        pad = partial(nn.functional.pad, pad=(0, count))
        longer = Tokens(pad(tokens.ids), pad(tokens.mask, value=True), pad(tokens.kinds))
        with ExitStack() as hooks:
            for block, prefix in zip(self.base.blocks, self.prefixes, strict=True):
                hooks.enter_context(block.register_forward_pre_hook(partial(_ending_in, prefix)))
            return self.base(longer)[:, :-count]  # type: ignore[no-any-return]


def _silent(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer


def _through(adapter: nn.Module, block: nn.Module, inputs: Any, output: Any) -> Any:
    if isinstance(output, tuple):
        return _through(adapter, block, inputs, output[0]), *output[1:]
    return output + adapter(output)


def _after(count: int, tokens: Tokens) -> Tokens:
    pad = partial(nn.functional.pad, pad=(count, 0))
    return Tokens(pad(tokens.ids), pad(tokens.mask, value=True), pad(tokens.kinds))


def _ending_in(prefix: Tensor, block: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    states, *rest = inputs
    learned = prefix.to(states).expand(len(states), -1, -1)
    return torch.cat([states[:, : -len(prefix)], learned], 1), *rest
