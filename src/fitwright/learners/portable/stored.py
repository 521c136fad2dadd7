"""Networks as graphs in a model file."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.budget import cores
from fitwright.core.errors import FitwrightError
from fitwright.core.stored import stored
from fitwright.data.schema import Features
from fitwright.learners.tables.encoders.base import Encoder, side_matrix
from fitwright.learners.tables.forms import Linear
from fitwright.learners.tables.runtime import OPSETS, Compiled, session_of
from fitwright.learners.text.cutting import Cut, as_pair, by_length, compared
from fitwright.learners.text.lexicon import Lexicon
from fitwright.metrics.links import activate
from fitwright.store.archive import refusing_damage

Feed: TypeAlias = Mapping[str, Array]
TOKEN_INPUTS, MEDIA_INPUTS = ("ids", "mask", "kinds"), ("x",)
Stage: TypeAlias = Callable[[Feed], list[Array]]
PIECES_FOR_A_CORE, TOKENS_IN_A_PIECE = 4, 200
PIECE, SMALL = 2**15, 2**22  # bytes: that share a code table, and that are worth a slow search
MOST_EXPANSION, ALLOWANCE = 200, 2**25


@stored("graph")
class Graph:
    deflated: Array  # the bytes of an ONNX file, as one raw deflate stream

    @staticmethod
    def of(model: Any, is_packed: bool = True) -> "Graph":
        """Weights of few values need Huffman coding alone, and pruned ones their runs counted."""
        content = model.SerializeToString()
        ways = [(1, zlib.Z_HUFFMAN_ONLY), (1, zlib.Z_RLE)] if is_packed else [(0, 0)]
        ways += [(9, zlib.Z_DEFAULT_STRATEGY)] * (len(content) < SMALL)

        def deflated(piece: bytes, level: int, strategy: int) -> bytes:
            packer = zlib.compressobj(level, wbits=-15, memLevel=9, strategy=strategy)
            return packer.compress(piece) + packer.flush(zlib.Z_FULL_FLUSH)

        pieces = (content[at : at + PIECE] for at in range(0, len(content), PIECE))
        shortest = (min((deflated(piece, *way) for way in ways), key=len) for piece in pieces)
        return Graph(np.frombuffer(b"".join(shortest), np.uint8))

    def model(self) -> Any:
        """A graph from a file may use only standard operators, and may name no other file."""
        import onnx
        from onnx.external_data_helper import _get_all_tensors, uses_external_data

        most = max(ALLOWANCE, MOST_EXPANSION * len(self.deflated))
        with refusing_damage("The model's graph"):
            content = zlib.decompressobj(-15).decompress(self.deflated.data, most)
            model = onnx.load_from_string(content)
        nodes = model.graph.node
        if (
            any(map(uses_external_data, _get_all_tensors(model)))
            or model.functions
            or model.graph.sparse_initializer
            or any(node.domain or node.op_type in ("Loop", "Scan") for node in nodes)
            or any(part.type == part.SPARSE_TENSOR for node in nodes for part in node.attribute)
        ):
            raise FitwrightError("The model's graph holds more than a network's arithmetic.")
        return model


@stored("engine")
class Engine(Compiled):
    """Runs a graph on windows. Its outputs are y0, y1 and so on, the last being the best.

    With `exits`, the value state0 is all that y1 needs of the work for y0, and so on.
    """

    graph: Graph
    speeds: Literal["one", "exits", "widths"] = "one"
    shares: tuple[float, ...] = (1.0,)  # of the depth or the width, for each output
    effort: float = 1.0  # the confidence that an exit needs, or the least width
    link: str = "identity"

    def __call__(self, feed: Feed) -> Matrix:
        """Small pieces stay in the cache, and a core for each wastes no time on sharing."""
        if (count := len(next(iter(feed.values())))) < cores():
            return self._through(self._wide_stages, feed)
        parts = np.array_split(np.arange(count), min(count, PIECES_FOR_A_CORE * cores()))
        pieces = ({name: values[rows] for name, values in feed.items()} for rows in parts)
        with ThreadPoolExecutor(cores()) as pool:
            return np.vstack(list(pool.map(partial(self._through, self._narrow_stages), pieces)))

    def at(self, effort: float) -> "Engine":
        """The latest is kept, since its sessions take time to build."""
        if (other := self.__dict__.get("_other", self)).effort != effort:
            self.__dict__["_other"] = other = replace(self, effort=effort)
        return other  # type: ignore[no-any-return]

    def plain(self) -> Any:
        """The graph of one output: the chosen width's, or the last."""
        place = np.searchsorted(self.shares, self.effort) if self.speeds == "widths" else -1
        return part_of(self.graph.model(), [], [f"y{range(len(self.shares))[place]}"])

    def _through(self, stages: Sequence[Stage], feed: Feed) -> Matrix:
        scores, *state = stages[0](feed)
        rows = np.arange(len(scores))
        for at, stage in enumerate(stages[1:]):
            unsure = _confidence(self.link, scores[rows]) < self.effort
            if not len(rows := rows[unsure]):
                break
            rest = {name: values[rows] for name, values in feed.items()}
            scores[rows], *state = stage(rest | {f"state{at}": state[0][unsure]})
        return np.asarray(scores)

    @cached_property
    def _wide_stages(self) -> list[Stage]:
        return [_runner(part, cores()) for part in self._parts()]

    @cached_property
    def _narrow_stages(self) -> list[Stage]:
        return [_runner(part, 1) for part in self._parts()]

    def _parts(self) -> list[Any]:
        if self.speeds != "exits" or self.effort == 1:
            return [self.plain()]
        model, states = self.graph.model(), [[f"state{at}"] for at in range(len(self.shares) - 1)]
        joints = enumerate(zip([[], *states], [*states, []], strict=True))
        return [part_of(model, first, [f"y{at}", *last]) for at, (first, last) in joints]


@stored("compiled-network")
class CompiledNetwork:
    engine: Engine
    at_once: int  # windows for each core
    head: Linear  # of the mean over an item's windows, and the other columns
    encoders: tuple[Encoder, ...]
    link: str

    def __call__(self, rows: Features) -> Matrix:
        assert rows.media is not None
        found = rows.media.averaged(lambda x, _: self.engine({"x": x}), self.at_once * cores())
        return activate(self.link, self.head(np.hstack([found, side_matrix(self.encoders, rows)])))


@stored("compiled-reader")
class CompiledReader:
    engine: Engine
    lexicon: Lexicon
    window: int
    compares: int  # if a pair's texts are read apart, how many values of each are compared
    head: Linear
    encoders: tuple[Encoder, ...]
    link: str

    def __call__(self, rows: Features) -> Matrix:
        columns = as_pair(rows.strings)
        if self.compares:
            found = compared([self._vectors([each]) for each in columns], self.compares)
        else:
            found = self._vectors(columns)
        return activate(self.link, self.head(np.hstack([found, side_matrix(self.encoders, rows)])))

    def _vectors(self, columns: Sequence[Sequence[str]]) -> Matrix:
        cut = Cut.from_texts(self.lexicon, self.window, columns)

        def work(places: Rows) -> Matrix:
            return self.engine(dict(zip(TOKEN_INPUTS, cut.arrays(places), strict=True)))

        return cut.pooled(
            np.stack(by_length(cut.lengths, TOKENS_IN_A_PIECE * PIECES_FOR_A_CORE * cores(), work))
        )


def part_of(model: Any, starts: Sequence[str], ends: Sequence[str]) -> Any:
    """From the graph's inputs and those values, to those."""
    from onnx.utils import Extractor

    if not starts and len(model.graph.output) == 1:
        return model
    return Extractor(model).extract_model([*(x.name for x in model.graph.input), *starts], [*ends])


def _runner(model: Any, threads: int) -> Stage:
    try:
        session = session_of(model, threads)
    except Exception as error:  # its errors have no common class
        raise FitwrightError(
            f"ONNX Runtime cannot run the model's graph, which needs opset {OPSETS['']}: {error}"
        ) from error
    names = [each.name for each in session.get_inputs()]
    return lambda feed: session.run(None, {name: feed[name] for name in names})


def _confidence(link: str, scores: Matrix) -> Array:
    chances = activate(link, scores)
    return np.asarray(
        chances.max(axis=1) if link == "softmax" else np.maximum(chances, 1 - chances).min(axis=1)
    )
