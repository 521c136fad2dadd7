"""The catalogue's entries for compress. Each imports PyTorch only when called."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from fitwright.core.budget import Budget
from fitwright.core.method import Method
from fitwright.learners.compression import options as own

METHODS: dict[str, Method] = {}
NETWORKS = ("image", "audio", "text")
LAST = ("int8", "early-exit", "slimmable")  # no other method can follow these


def _method(name: str, family: str, *more: str) -> Callable[[Callable[..., Any]], Method]:
    def enrol(function: Callable[..., Any]) -> Method:
        tasks = ("classify",) if name == "early-exit" else ("classify", "regress")
        entry = Method(name, "compress", family, tasks, function, takes=(*more, *NETWORKS))
        return METHODS.setdefault(name, entry)

    return enrol


def _in(module: str) -> Any:
    return import_module(f"fitwright.learners.compression.{module}")


@_method("prune-weights", "Pruning")
def prune_weights(options: own.Pruning, pupil: Any, budget: Budget) -> Any:
    """Sets the weights that are smallest within their layer to zero (Han et al., 2015; Lee et al.,
    2021). The file shrinks; the time does not."""
    return _in("pruning").without_weights(options, pupil, budget)


@_method("prune-neurons", "Pruning")
def prune_neurons(options: own.Pruning, pupil: Any, budget: Budget) -> Any:
    """Removes the channels and hidden units that the loss depends on least (Molchanov et al.,
    2019), so the network is faster too."""
    return _in("pruning").without_neurons(options, pupil, budget)


@_method("lottery-ticket", "Pruning")
def lottery_ticket(options: own.Lottery, pupil: Any, budget: Budget) -> Any:
    """Trains, prunes, and rewinds the surviving weights to early in training, round after round
    (Frankle et al., 2020)."""
    return _in("pruning").lottery_ticket(options, pupil, budget)


@_method("distill", "Teaching", "table")
def distill(options: own.Distilling, pupil: Any, budget: Budget) -> Any:
    """A small student learns the original's softened answers (Hinton et al., 2015); for a table,
    on made-up rows too (Buciluă et al., 2006)."""
    return _in("tables" if pupil.is_table else "students").distilled(options, pupil, budget)


@_method("int8", "Fewer bits")
def int8(options: own.Int8, pupil: Any, budget: Budget) -> Any:
    """Whole-number weights with a scale for each channel, and activations in 8 bits whose ranges
    are measured on examples (Jacob et al., 2018)."""
    return _in("integers").int8(options, pupil)


@_method("binary-weights", "Fewer bits")
def binary_weights(options: own.Retraining, pupil: Any, budget: Budget) -> Any:
    """Trains each inner weight to be plus or minus its layer's mean size (Courbariaux et al., 2015;
    Rastegari et al., 2016)."""
    return _in("few_values").binary(options, pupil, budget)


@_method("weight-clustering", "Fewer bits")
def weight_clustering(options: own.Clustering, pupil: Any, budget: Budget) -> Any:
    """A layer's weights share a few values, found by k-means and then trained, and are stored in
    Huffman's code (Han et al., 2016)."""
    return _in("few_values").clustered(options, pupil, budget)


@_method("low-rank", "Cheaper shapes")
def low_rank(options: own.LowRank, pupil: Any, budget: Budget) -> Any:
    """By singular values, a linear layer becomes two thin ones, and a convolution a depthwise and
    a pointwise one (Denton et al., 2014; Guo et al., 2018)."""
    return _in("factors").low_rank(options, pupil, budget)


@_method("early-exit", "Cheaper shapes")
def early_exit(options: own.Exits, pupil: Any, budget: Budget) -> Any:
    """Small classifiers on the way through the network answer as soon as one is sure enough
    (Teerapittayanon et al., 2016)."""
    return _in("speeds").with_exits(options, pupil, budget)


@_method("slimmable", "Cheaper shapes")
def slimmable(options: own.Slimming, pupil: Any, budget: Budget) -> Any:
    """Trains the network to work with only its first neurons too, with norms of its own for each
    width (Yu et al., 2019)."""
    return _in("speeds").slimmable(options, pupil, budget)
