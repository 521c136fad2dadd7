"""From a model's network to a pupil, and from a pupil back into the model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fitwright.core.arrays import Rows
from fitwright.core.errors import FitwrightError
from fitwright.data.dataset import Dataset
from fitwright.learners.compression.tutor import FRESH_RATE, Pupil, Tutor
from fitwright.learners.media.stored import StoredNetwork
from fitwright.learners.media.tuning import rate_for
from fitwright.learners.portable.packing import packed
from fitwright.learners.portable.stored import Engine, Graph
from fitwright.learners.portable.tracing import OnWindows, compares, in_place_of, traced
from fitwright.learners.tables.encoders.base import side_matrix
from fitwright.learners.tables.forms import Linear
from fitwright.learners.text.stored import StoredReader
from fitwright.learners.weights import placed
from fitwright.model.model import Predictor
from fitwright.training.hardware import Hardware


def pupil_of(
    stored: StoredNetwork | StoredReader, data: Dataset, hardware: Hardware, seed: int
) -> Pupil:
    rows, lengths = data.features, None
    if compares(stored, len(rows.strings)):
        raise FitwrightError("A probe on pairs of texts cannot be compressed. Fit with fine-tune.")
    side, (weight, bias) = side_matrix(stored.encoders, rows), stored.net.head.parameters()
    width = weight.shape[1] - side.shape[1]
    head = nn.utils.skip_init(nn.Linear, width, len(bias))
    head.load_state_dict({"weight": weight[:, :width], "bias": bias})
    net = placed(OnWindows(stored.net, head).requires_grad_(True), hardware)
    is_pretrained = stored.blueprint.architecture == "pretrained"
    if isinstance(stored, StoredReader):
        (cut,) = stored.net.cut(rows.strings)
        owners, lengths, rate = cut.owners, cut.lengths, 0.06 / stored.net.body.width
        if is_pretrained:  # most words are never seen, yet all would slow each step
            getattr(net.body, "base", net.body).model.get_input_embeddings().requires_grad_(False)

        def load(places: Rows) -> Sequence[Tensor]:
            return cut.padded(places, torch.device("cpu"))
    else:
        assert rows.media is not None
        media, (owners, which), rate = rows.media, rows.media.listed, rate_for(stored.net)

        def load(places: Rows) -> Sequence[Tensor]:
            return [torch.from_numpy(media.windows(owners[places], which[places]))]

    offsets = side @ _beside(stored, side.shape[1])
    y, offsets, weights = (
        each[owners] for each in (data.y, offsets, data.weight / data.weight.mean())
    )
    rate = rate if is_pretrained else FRESH_RATE / 2
    tutor = Tutor(
        net, load, y, offsets, weights, stored.link, rate, is_pretrained, hardware, seed, lengths
    )
    return Pupil(net, tutor)


def predictor_of(pupil: Pupil, stored: StoredNetwork | StoredReader) -> Predictor:
    """Its graph gives the scores, to which the other columns add as they did."""
    graph = Graph.of(packed(pupil.graph or traced(pupil.net, pupil.net.example)))
    engine = Engine(graph, pupil.speeds, pupil.shares, pupil.effort, stored.link)
    outputs, inputs = stored.net.head.weight.shape
    beside = _beside(stored, inputs - pupil.tutor.teacher.head.in_features)
    weights = np.vstack([np.eye(outputs, dtype=np.float32), beside])
    return in_place_of(stored, engine, Linear(weights, np.zeros(outputs, np.float32)))


def _beside(stored: StoredNetwork | StoredReader, count: int) -> Any:
    """The head's weights for so many other columns."""
    weights = stored.net.head.weight.detach().cpu().numpy().T
    return weights[len(weights) - count :]
