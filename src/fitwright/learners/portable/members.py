"""The one network that a model may hold, alone or in a blend."""

from dataclasses import dataclass, replace
from typing import TypeAlias

from fitwright.core.errors import FitwrightError
from fitwright.core.options import option
from fitwright.learners.media.stored import StoredNetwork
from fitwright.learners.portable.stored import CompiledNetwork, CompiledReader
from fitwright.learners.tables.predictors import Blend
from fitwright.learners.text.stored import StoredReader
from fitwright.model.model import Model, Predictor

AsGraph: TypeAlias = CompiledNetwork | CompiledReader
Network: TypeAlias = StoredNetwork | StoredReader | AsGraph


@dataclass(frozen=True)
class Effort:
    effort: float | None = option(
        None,
        "After slimmable, the least width; after early-exit, the confidence that an exit needs.",
        ge=0,
        le=1,
    )


def network_of(predictor: Predictor) -> Network | None:
    members = predictor.members if isinstance(predictor, Blend) else (predictor,)
    return next((member for member in members if isinstance(member, Network)), None)


def with_network(model: Model, network: Predictor) -> Model:
    if not isinstance(blend := model.predictor, Blend):
        return replace(model, predictor=network)
    members = tuple(network if isinstance(each, Network) else each for each in blend.members)
    return replace(model, predictor=replace(blend, members=members))


def with_effort(model: object, effort: float) -> Model:
    network = network_of(model.predictor) if isinstance(model, Model) else None
    if (
        not (isinstance(model, Model) and isinstance(network, AsGraph))
        or network.engine.speeds == "one"
    ):
        raise FitwrightError(
            "This model has one speed, so effort means nothing to it. Compress it with the method "
            "early-exit or slimmable."
        )
    return with_network(model, replace(network, engine=network.engine.at(effort)))
