"""Texts as a tokenizer gives them, cut into windows as `cutting` cuts them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitwright.core.errors import FitwrightError, listing
from fitwright.learners.portable.stored import TOKEN_INPUTS, CompiledReader
from fitwright.learners.text.cutting import MOST_WINDOWS
from fitwright.learners.text.lexicon import Lexicon
from fitwright.verbs.export.columns import ROWS
from fitwright.verbs.export.graph import Builder, Value, sums_by_row


def input_names(columns: Sequence[str]) -> dict[str, tuple[str, str]]:
    """For each column of text, those of its ids and its mask."""
    prefixes = {name: f"{name}." * (len(columns) > 1) for name in columns}
    return {name: (f"{p}input_ids", f"{p}attention_mask") for name, p in prefixes.items()}


def tokenizer_of(lexicon: Lexicon) -> str:
    """It pads, never truncates, and takes a special token's name in a text for plain text."""
    from tokenizers import Tokenizer

    described = json.loads(lexicon.tokenizer.to_str())
    described["added_tokens"] = [each for each in described["added_tokens"] if not each["special"]]
    tokenizer = Tokenizer.from_str(json.dumps(described))
    tokenizer.enable_padding(
        pad_id=lexicon.pad, pad_token=lexicon.tokenizer.id_to_token(lexicon.pad)
    )
    return str(tokenizer.to_str())


@dataclass(frozen=True)
class Text:
    ids: Value
    first: int  # the place of its own first token
    length: Value  # without the special tokens

    @staticmethod
    def of(graph: Builder, names: tuple[str, str], lexicon: Lexicon) -> "Text":
        ids, mask = (graph.input(name, np.int64, [ROWS, f"length of {names[0]}"]) for name in names)
        parts = [which for which, _, _ in lexicon.layouts[1]]
        spare = ids.op("Pad", [0, 0, 0, 1])  # so that even empty texts have a token to pick
        return Text(spare, parts.index(0), mask.reduce("Sum") - (len(parts) - 1))


def vectors(reader: CompiledReader, graph: Builder, columns: Sequence[str]) -> Value:
    if len(columns) > 2:
        raise FitwrightError(
            f"A network that reads more than two texts cannot be exported: {listing(columns)}. "
            "Join some of them, and fit again."
        )
    lexicon, network = reader.lexicon, reader.engine.plain()
    texts = [Text.of(graph, names, lexicon) for names in input_names(columns).values()]
    if not reader.compares:
        return averaged(network, texts, lexicon, reader.window)
    both = (averaged(network, [text], lexicon, reader.window) for text in texts)
    one, other = (each.part(-reader.compares, axis=1) for each in both)
    return graph.joined([one, other, (one - other).op("Abs"), one * other])


def averaged(network: Any, texts: Sequence[Text], lexicon: Lexicon, window: int) -> Value:
    graph, room = texts[0].ids.graph, lexicon.room(window, len(texts))
    shorter = texts[0].length.at_most(texts[-1].length) * (len(texts) - 1)
    sizes = [
        ((room - shorter) * (t.length > shorter)).at_least(max(room // len(texts), 1))
        for t in texts
    ]
    counts = [
        ((t.length + size - 1) / size).at_least(1) for t, size in zip(texts, sizes, strict=True)
    ]
    most = counts[0].at_least(counts[-1])
    read = most.at_most(MOST_WINDOWS)
    which = read.reduce("Max", 0).range()
    kept = (which < read).flat().places()
    owners, step = kept / which.size(), (most - 1).cast(float) / (read - 1).at_least(1)
    at = (step * which).op("Round").cast(np.int64).flat().take(kept).new_axis(1)

    def bounds(text: Text, count: Value) -> tuple[Value, Value]:
        length, count = text.length.take(owners), count.take(owners)
        start, end = ((at % count + more) * length / count for more in (0, 1))
        return start + text.first, end - start

    pieces = [bounds(*each) for each in zip(texts, counts, strict=True)]
    layout = lexicon.layouts[len(texts)]
    lengths = sum((size for _, size in pieces), graph.constant(len(layout) - len(texts))).at_least(
        1
    )
    places = lengths.reduce("Max", 0).range() + 0 * at  # in the window, from the part at hand
    mask, ids, kinds = places < lengths, 0 * places + lexicon.pad, 0 * places
    for text, token, kind in layout:
        size: Any = 1
        found: Any = token
        if text is not None:
            (start, size), given = pieces[text], texts[text].ids
            within = (start + places).clip(0, given.size(1) - 1)
            found = given.flat().take(owners.new_axis(1) * given.size(1) + within)
        is_here = (places >= 0) & (places < size)
        ids, kinds, places = ids.unless(is_here, found), kinds.unless(is_here, kind), places - size
    found = graph.inlined(network, dict(zip(TOKEN_INPUTS, (ids, mask, kinds), strict=True)))
    weights, count = lengths.cast(np.float32), texts[0].ids.size()
    return sums_by_row(owners, found * weights, count) / sums_by_row(owners, weights, count)
