"""The settings of the methods for text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from fitwright.core.errors import FitwrightError, listing
from fitwright.core.options import option
from fitwright.learners.options import Borrowed, Labelled, Probe, Sized
from fitwright.nets.text import shapes
from fitwright.training.options import Training


@dataclass(frozen=True)
class Recurrent(shapes.Recurrence, Labelled, Sized):
    pass


@dataclass(frozen=True)
class Transformer(shapes.Mixers, Labelled, Sized):
    pass


@dataclass(frozen=True)
class Tuning(Labelled, Borrowed):
    pass


@dataclass(frozen=True)
class Frugal(Tuning):
    """Training few weights"""

    rank: int = option(6, "The rank of an update or adapter, or the learned vectors.", ge=1, le=512)
    whole: bool = option(False, "Store the base too, and not only a pinned reference to it.")


@dataclass(frozen=True)
class Verbalised(Tuning):
    """Words for classes"""

    words: dict[str, str] = option(
        {}, "The word for each class, as in 0:bad,1:good; else its name."
    )


@dataclass(frozen=True)
class Prompting(Verbalised):
    """One prompt"""

    template: str | None = option(
        None, "With {text}, {mask} and, for a pair, {second}; '{text} It was {mask}.' unless set."
    )
    demonstrations: int = option(
        0, "Solved examples of each class in the prompt. The file then holds them.", ge=0, le=16
    )


@dataclass(frozen=True)
class Patterns(Verbalised, Probe):
    """Several prompts that teach a student"""

    templates: str | None = option(None, "Templates with a bar between them; three unless set.")
    student: str | None = option(None, "The backbone of the final model; by language unless set.")
    softening: float = option(2.0, "The temperature of the prompts' labels.", gt=0)
    pattern_steps: int | None = option(None, "Steps for each prompt; by time unless set.", ge=0)
    unlabelled: int | None = option(None, "How many texts they label; by time unless set.", ge=1)


@dataclass(frozen=True)
class ZeroShot(Borrowed):
    """Classes by their names"""

    labels: tuple[str, ...] = option((), "The classes; the target's values unless set.")
    words: dict[str, str] = option({}, "What a class means, as in HUM:a person; else its name.")
    template: str = option("This is about {label}.", "A sentence that a text of the class fits.")


@dataclass(frozen=True)
class Writing(Training, Borrowed):
    """Writing from a source"""

    smoothing: float = option(0.1, "The share of a token that goes to the others.", ge=0, lt=1)
    sampling: float = option(
        0.0,
        "Scheduled sampling: the share of its own guesses that it reads by the end.",
        ge=0,
        le=1,
    )
    guidance: float = option(0.0, "Guided attention: the penalty for leaving the diagonal.", ge=0)


@dataclass(frozen=True)
class RecurrentWriting(shapes.TextLayers, Writing):
    """The recurrent encoder and decoder"""

    cell: Literal["lstm", "gru", "elman"] = option("lstm", "lstm, gru or elman.")


@dataclass(frozen=True)
class TransformerWriting(shapes.Heads, Writing):
    pass


@dataclass(frozen=True)
class ParallelWriting(TransformerWriting):
    """Writing all tokens at once"""

    rounds: int = option(6, "How often the least sure tokens are written again.", ge=1, le=100)


@dataclass(frozen=True)
class Memory(Training):
    """The memory"""

    hops: int = option(3, "How often it consults the context.", ge=1, le=20)
    width: int = option(48, "The size of each sentence's vector.", ge=2, le=4096)


Network = Literal["transformer", "lstm", "gru", "elman"]
_NETWORKS = "transformer, lstm, gru or elman."


@dataclass(frozen=True)
class Pretraining(shapes.Heads, Training, Sized):
    """A language model's network"""

    # In a minute on a CPU, an LSTM reaches a lower perplexity than a transformer.
    network: Network = option("lstm", _NETWORKS)


@dataclass(frozen=True)
class Masking(Pretraining):
    """Masking"""

    network: Network = option("transformer", _NETWORKS)
    masked: float = option(0.15, "The share of the tokens to guess.", gt=0, lt=1)
    pairs: Literal["none", "next-sentence", "sentence-order"] = option(
        "none", "A further loss on a text's two halves: next-sentence or sentence-order."
    )


@dataclass(frozen=True)
class WordVectors:
    """Word vectors"""

    width: int = option(100, "The size of a vector.", ge=2, le=4096)
    context: int = option(8, "How many words on either side count as company.", ge=1, le=100)
    fewest: int = option(3, "Rarer words get no vector.", ge=1)
    epochs: float = option(30.0, "The most passes.", gt=0)


def words_for(labels: Sequence[str], stated: Mapping[str, str]) -> list[str]:
    if strange := set(stated) - set(labels):
        raise FitwrightError(f"words names {listing(strange)}; the classes are {listing(labels)}.")
    words = [stated.get(label, label.replace("_", " ").lower()) for label in labels]
    if mute := [word for word in words if not any(map(str.isalpha, word))]:
        raise FitwrightError(
            f"The classes {listing(mute)} are no words. Name some: --set words=0:bad,1:good."
        )
    return words
