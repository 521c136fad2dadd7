"""The catalogue's entries for text. Each imports PyTorch only when called."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from fitwright.core.budget import Budget
from fitwright.core.method import Method
from fitwright.learners.sequences import stored as _solvers  # noqa: F401  (registers the forms)
from fitwright.learners.text import options as own
from fitwright.learners.text import stored  # noqa: F401

METHODS: dict[str, Method] = {}
RECURRENT, ATTENTION = "Recurrent", "Attention"
ROWS = ("classify", "regress")
# For each task beyond those, the module that trains a pretrained network for it.
_TUNERS = {"tag": "tagging", "translate": "retelling", "generate": "language"}


def _method(name: str, family: str, *tasks: str) -> Callable[[Callable[..., Any]], Method]:
    def enrol(function: Callable[..., Any]) -> Method:
        entry = Method(name, "fit", family, tasks, function, takes=("text",))
        return METHODS.setdefault(name, entry)

    return enrol


def _in(module: str) -> Any:
    return import_module(f"fitwright.learners.{module}")


def _from_scratch(name: str, options: Any, course: Any, budget: Budget) -> Any:
    module = "sequences.tagging" if course.kind == "tag" else "text.classifying"
    return _in(module).from_scratch(name, options, course, budget)


def tuned(name: str, options: Any, course: Any, budget: Budget) -> Any:
    module = "text.classifying" if course.kind == "text" else f"sequences.{_TUNERS[course.kind]}"
    return _in(module).tuned(name, options, course, budget)


@_method("elman", RECURRENT, *ROWS, "tag")
def elman(options: own.Recurrent, course: Any, budget: Budget) -> Any:
    """A recurrent net whose hidden units are fed back (Elman, 1990)."""
    return _from_scratch("elman", options, course, budget)


@_method("jordan", RECURRENT, *ROWS, "tag")
def jordan(options: own.Recurrent, course: Any, budget: Budget) -> Any:
    """A recurrent net in which each layer's output is fed back (Jordan, 1986)."""
    return _from_scratch("jordan", options, course, budget)


@_method("lstm", RECURRENT, *ROWS, "tag")
def lstm(options: own.Recurrent, course: Any, budget: Budget) -> Any:
    """A recurrent net with gated memory cells (Hochreiter and Schmidhuber, 1997)."""
    return _from_scratch("lstm", options, course, budget)


@_method("gru", RECURRENT, *ROWS, "tag")
def gru(options: own.Recurrent, course: Any, budget: Budget) -> Any:
    """A recurrent net with two gates, and no cell apart from its state (Cho et al., 2014)."""
    return _from_scratch("gru", options, course, budget)


@_method("transformer", ATTENTION, *ROWS, "tag")
def transformer(options: own.Transformer, course: Any, budget: Budget) -> Any:
    """Self-attention from scratch (Vaswani et al., 2017), or one of nine ways to replace it."""
    return _from_scratch("transformer", options, course, budget)


@_method("lora", "Cheap fine-tuning", *ROWS, "tag", "translate", "generate")
def lora(options: own.Frugal, course: Any, budget: Budget) -> Any:
    """Trains a low-rank update to each linear layer of a frozen network (Hu et al., 2022)."""
    return tuned("lora", options, course, budget)


@_method("adapter", "Cheap fine-tuning", *ROWS, "tag")
def adapter(options: own.Frugal, course: Any, budget: Budget) -> Any:
    """Trains a narrow layer after each of a frozen network's (Houlsby et al., 2019)."""
    return tuned("adapter", options, course, budget)


@_method("prefix", "Cheap fine-tuning", *ROWS, "tag")
def prefix(options: own.Frugal, course: Any, budget: Budget) -> Any:
    """Trains a few states that each layer of a frozen network attends to (Li and Liang, 2021)."""
    return tuned("prefix", options, course, budget)


@_method("soft-prompt", "Cheap fine-tuning", *ROWS, "tag")
def soft_prompt(options: own.Frugal, course: Any, budget: Budget) -> Any:
    """Trains a few vectors that a frozen network reads before the text (Lester et al., 2021)."""
    return tuned("soft-prompt", options, course, budget)


@_method("zero-shot", "Prompts", "classify")
def zero_shot(options: own.ZeroShot, practice: Any, budget: Budget) -> Any:
    """Needs no labels: a text goes to the class whose description it is most like or, with a
    backbone trained for inference, most surely entails (Yin et al., 2019)."""
    return _in("sequences.naming").zero_shot(options, practice, budget)


@_method("prompt", "Prompts", "classify")
def prompt(options: own.Prompting, course: Any, budget: Budget) -> Any:
    """Fine-tunes a masked language model to fill a template's gap with the class's word (Gao et
    al., 2021)."""
    return _in("text.prompting").prompted(options, course, budget)


@_method("pet", "Prompts", "classify")
def pet(options: own.Patterns, course: Any, budget: Budget) -> Any:
    """Several fine-tuned prompts label the rows without a target, and a classifier learns from
    those (Schick and Schütze, 2021)."""
    return _in("text.prompting").pet(options, course, budget)


@_method("seq2seq", "Sequence to sequence", "translate")
def seq2seq(options: own.RecurrentWriting, practice: Any, budget: Budget) -> Any:
    """A recurrent decoder writes from one vector that sums up the source (Cho et al., 2014)."""
    return _in("sequences.translating").from_scratch("seq2seq", options, practice, budget)


@_method("seq2seq-attention", "Sequence to sequence", "translate")
def seq2seq_attention(options: own.RecurrentWriting, practice: Any, budget: Budget) -> Any:
    """A recurrent decoder that looks back at the source for each token (Luong et al., 2015)."""
    return _in("sequences.translating").from_scratch("seq2seq-attention", options, practice, budget)


@_method("seq2seq-transformer", "Sequence to sequence", "translate")
def seq2seq_transformer(options: own.TransformerWriting, practice: Any, budget: Budget) -> Any:
    """An encoder and a decoder made of attention alone (Vaswani et al., 2017)."""
    return _in("sequences.translating").from_scratch(
        "seq2seq-transformer", options, practice, budget
    )


@_method("non-autoregressive", "Sequence to sequence", "translate")
def non_autoregressive(options: own.ParallelWriting, practice: Any, budget: Budget) -> Any:
    """Predicts the length, writes every token at once, and then the least sure ones again
    (Ghazvininejad et al., 2019)."""
    return _in("sequences.translating").from_scratch(
        "non-autoregressive", options, practice, budget
    )


@_method("extractive-qa", "Reading", "answer")
def extractive_qa(options: own.Tuning, practice: Any, budget: Budget) -> Any:
    """A pretrained network marks where the answer starts and ends (Devlin et al., 2019)."""
    return _in("sequences.answering").extractive(options, practice, budget)


@_method("memory-network", "Reading", "answer")
def memory_network(options: own.Memory, practice: Any, budget: Budget) -> Any:
    """Attends to the context's sentences in several hops, and picks one of the answers that it
    has seen in training (Sukhbaatar et al., 2015)."""
    return _in("sequences.remembering").memory_network(options, practice, budget)


@_method("word2vec", "Word vectors", "embed")
def word2vec(options: own.WordVectors, practice: Any, budget: Budget) -> Any:
    """Skip-gram with negative sampling, by gensim (Mikolov et al., 2013)."""
    return _in("sequences.word_vectors").word2vec(options, practice, budget)


@_method("glove", "Word vectors", "embed")
def glove(options: own.WordVectors, practice: Any, budget: Budget) -> Any:
    """Vectors whose products fit the log of how often words meet (Pennington et al., 2014)."""
    return _in("sequences.word_vectors").glove(options, practice, budget)


@_method("masked-lm", "Pretraining", "embed")
def masked_lm(options: own.Masking, practice: Any, budget: Budget) -> Any:
    """Learns to guess hidden tokens from both sides (Devlin et al., 2019)."""
    return _in("sequences.masking").masked(options, practice, budget)


@_method("causal-lm", "Pretraining", "generate", "embed")
def causal_lm(options: own.Pretraining, practice: Any, budget: Budget) -> Any:
    """Learns to guess each token from those before it."""
    return _in("sequences.language").from_scratch(options, practice, budget)
