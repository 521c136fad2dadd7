"""Nets that write: from the tokens so far, and perhaps a source, to states that score the next.

One call takes any number of new tokens, and returns what the next call needs to go on. So training
is a single call, and decoding never reads a token twice.
"""

from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor, nn
from torch.nn import functional

from fitwright.nets.text.attention import NEVER, by_head, joined
from fitwright.nets.text.recurrent import layer_of
from fitwright.nets.text.shapes import Cell, Heads, TextLayers
from fitwright.nets.text.tokens import Body, Tokens, Words, turned, waves
from fitwright.nets.text.transformer import DEPTH, PLACES, check_heads, feed_forward

# Every tensor has a row for each text. Those named "source ..." never change.
State: TypeAlias = dict[str, Tensor]
MEMORY_SPAN = 8


class Written(NamedTuple):
    states: Tensor
    state: State
    attention: Tensor | None  # (count, new tokens, source tokens)


class Decoder(Body):
    """Without a source, it is a body in which each token sees only those before it."""

    words: Words

    def begin(self, source: Tensor, mask: Tensor, summary: Tensor) -> State:
        raise NotImplementedError

    def write(self, ids: Tensor, state: State) -> Written:
        raise NotImplementedError

    def forward(self, tokens: Tokens) -> Tensor:
        return self.write(tokens.ids, {}).states


class CrossAttention(nn.Module):
    def __init__(self, width: int, source: int, heads: int) -> None:
        super().__init__()
        self.heads, self.query, self.out = heads, nn.Linear(width, width), nn.Linear(width, width)
        self.pairs = nn.Linear(source, 2 * width)

    def prepared(self, source: Tensor) -> Tensor:
        return by_head(self.pairs(source), self.heads).contiguous()

    def forward(self, x: Tensor, prepared: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        query, (key, value) = by_head(self.query(x), self.heads), prepared.chunk(2, 3)
        scores = (query @ key.mT).float() * key.shape[3] ** -0.5 + NEVER * ~mask[:, None, None]
        weights = scores.softmax(3)
        return self.out(joined(weights.to(value) @ value)), weights.mean(1)


class RecurrentDecoder(Decoder):
    """The source's summary joins every input (Cho et al.); attention follows Luong et al."""

    def __init__(
        self, cell: Cell, shape: TextLayers, vocabulary: int, source: int = 0, attends: bool = False
    ) -> None:
        super().__init__()
        self.width = width = shape.width
        inner = 2 * width
        self.words, self.dropout = Words(vocabulary, width), nn.Dropout(shape.dropout)
        self.layers = nn.ModuleList(
            layer_of(cell, inputs, inner, MEMORY_SPAN)
            for inputs in [width * (1 + bool(source))] + [inner] * ((shape.depth or 1) - 1)
        )
        self.gist = nn.Linear(source, width) if source else None
        self.attention = CrossAttention(inner, source, 1) if attends else None
        self.out = nn.Sequential(
            nn.Linear(inner * (1 + attends), width), nn.Tanh(), nn.LayerNorm(width)
        )

    def begin(self, source: Tensor, mask: Tensor, summary: Tensor) -> State:
        assert self.gist is not None
        state = {"source gist": self.gist(summary), "source mask": mask}
        return state | ({"source pairs": self.attention.prepared(source)} if self.attention else {})

    def write(self, ids: Tensor, state: State) -> Written:
        x, state, weights = self.dropout(self.words(ids)), dict(state), None
        if self.gist is not None:
            x = torch.cat([x, state["source gist"][:, None].expand_as(x)], 2)
        for place, layer in enumerate(self.layers):
            is_pair, before = isinstance(layer, nn.LSTM), None
            if (kept := state.get(f"memory {place}")) is not None:
                parts = kept.transpose(0, 1).contiguous()
                before = parts.split(1) if is_pair else parts
            x, after = layer(x, before)
            state[f"memory {place}"] = (torch.cat(after) if is_pair else after).transpose(0, 1)
            x = self.dropout(x)
        if self.attention:
            seen, weights = self.attention(x, state["source pairs"], state["source mask"])
            x = torch.cat([x, seen], 2)
        return Written(self.out(x), state, weights)


class _DecoderBlock(nn.Module):
    def __init__(self, shape: Heads, source: int) -> None:
        super().__init__()
        width, self.heads = shape.width, shape.heads
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.out = nn.Linear(width, width)
        if source:
            self.norm, self.across = nn.LayerNorm(width), CrossAttention(width, source, shape.heads)
        self.within, self.dropout = feed_forward(width), nn.Dropout(shape.dropout)

    def forward(self, x: Tensor, state: State, name: str) -> tuple[Tensor, Tensor | None]:
        """Adds its keys and values to the state."""
        query, key, value = by_head(self.qkv(x), self.heads).chunk(3, 3)
        done = state[name].shape[2] if name in state else 0
        query, pairs = turned(query, done), torch.cat([turned(key, done), value], 3)
        if is_continued := name in state:
            pairs = torch.cat([state[name], pairs], 2)
        state[name], mask, weights = pairs, state.get("mask"), None
        key, value = pairs.chunk(2, 3)
        mixed = functional.scaled_dot_product_attention(
            query,
            key,
            value,
            attn_mask=None if mask is None else mask[:, None, None],
            is_causal=mask is None and not is_continued,
        )
        x = x + self.dropout(self.out(joined(mixed)))
        if "source mask" in state:
            seen, weights = self.across(self.norm(x), state[f"source {name}"], state["source mask"])
            x = x + self.dropout(seen)
        return x + self.dropout(self.within(x)), weights


class TransformerDecoder(Decoder):
    """After the first call it takes one token at a time. With a "mask" in the state, every token
    sees all those that the mask allows, and not only the earlier ones."""

    def __init__(self, shape: Heads, vocabulary: int, source: int = 0) -> None:
        super().__init__()
        check_heads(shape)
        self.width, self.words = shape.width, Words(vocabulary, shape.width)
        self.blocks = nn.ModuleList(
            _DecoderBlock(shape, source) for _ in range(shape.depth or DEPTH)
        )
        self.norm = nn.LayerNorm(shape.width)

    def begin(self, source: Tensor, mask: Tensor, summary: Tensor) -> State:
        prepared = (block.across.prepared(source) for block in self.blocks)  # type: ignore[union-attr, operator]
        return {f"source pairs {at}": each for at, each in enumerate(prepared)} | {
            "source mask": mask
        }

    def write(self, ids: Tensor, state: State) -> Written:
        done, state = state["pairs 0"].shape[2] if "pairs 0" in state else 0, dict(state)
        x = self.words(ids)
        if "source mask" in state:  # to find its place in the source, it must know its own
            x = x + PLACES * waves(done + torch.arange(ids.shape[1], device=ids.device), self.width)
        for place, block in enumerate(self.blocks):
            x, weights = block(x, state, f"pairs {place}")
        return Written(self.norm(x), state, weights)
