"""Small seeded texts for every task, and tiny checkpoints with random weights."""

import json
import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import fitwright as fw

torch.set_num_threads(1)  # the tests run in a process for each core
FILLERS = "the film was and it is this with that very".split()  # noqa: SIM905
MOODS = {"bad": ["bad", "poor"], "good": ["good", "fine"]}
NAMES, PLACES = ["Anna", "Omar", "Mei"], ["Oslo", "Lima", "New York"]
WORDS = dict(
    zip(
        ["red", "green", "blue", "cat", "dog"],
        ["rot", "grün", "blau", "katze", "hund"],
        strict=True,
    )
)
AWKWARD = [
    "",
    "   ",
    "😀👍🏽",
    "good 很好 хорошо",
    "[MASK] [SEP] <|endoftext|>",
    "bad film. " * 3000,
]
COMMIT = "0123456789abcdef" * 2 + "01234567"


def reviews(count=160, seed=0):
    random, rows = np.random.default_rng(seed), []
    for row in range(count):
        mood, words = list(MOODS)[row % 2], list(random.choice(FILLERS, random.integers(4, 8)))
        words.insert(random.integers(len(words)), random.choice(MOODS[mood]))
        rows.append({"review": " ".join(words), "mood": mood})
    return pd.DataFrame(rows)


def journeys(count=120, seed=0):
    """Rows of words and their tags."""
    random, rows = np.random.default_rng(seed), []
    for _ in range(count):
        before, place = (
            list(random.choice(FILLERS, random.integers(3))),
            random.choice(PLACES).split(),
        )
        words = [*before, random.choice(NAMES), "went", "to", *place, random.choice(FILLERS)]
        tags = ["O"] * len(before) + ["B-PER", "O", "O", *["B-LOC", "I-LOC"][: len(place)], "O"]
        rows.append({"words": list(map(str, words)), "tags": tags})
    return rows


def as_conll(rows):
    return "\n".join(
        "".join(f"{w}\t{t}\n" for w, t in zip(*row.values(), strict=True)) for row in rows
    )


def questions(count=120, seed=0):
    random, rows = np.random.default_rng(seed), []
    for _ in range(count):
        name, place = random.choice(NAMES), random.choice(PLACES)
        before, after = (" ".join(random.choice(FILLERS, random.integers(1, 6))) for _ in range(2))
        context = f"{before}. {name} went to {place}. {after}."
        rows.append({"question": f"where is {name}", "context": context, "answer": str(place)})
    return rows


def as_squad(rows):
    def paragraph(row):
        answer = {"text": row["answer"], "answer_start": row["context"].index(row["answer"])}
        return {
            "context": row["context"],
            "qas": [{"question": row["question"], "answers": [answer]}],
        }

    return json.dumps(
        {"version": "1", "data": [{"paragraphs": list(map(paragraph, rows))}]}, indent=1
    )


def phrases(count=200, seed=0):
    random = np.random.default_rng(seed)
    sources = [random.choice(list(WORDS), random.integers(2, 5), False) for _ in range(count)]
    return pd.DataFrame(
        {"en": map(" ".join, sources), "de": [" ".join(map(WORDS.get, s)) for s in sources]}
    )


def stories(count=200, seed=0):
    """Names go with one verb and colours with another."""
    random = np.random.default_rng(seed)
    return [
        f"{random.choice(NAMES)} went to {random.choice(PLACES)} today"
        if row % 2
        else f"the {random.choice(['cat', 'dog'])} is {random.choice(['red', 'green', 'blue'])} now"
        for row in range(count)
    ]


@cache
def checkpoint(kind):
    """Its name. It lies in the hub's cache, as if it had been fetched before."""
    home = Path(os.environ["HF_HUB_CACHE"]) / f"models--tiny--{kind}"
    (home / "refs").mkdir(parents=True)
    (home / "refs" / "main").write_text(COMMIT)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        for part in _parts(kind):
            part.save_pretrained(home / "snapshots" / COMMIT)
    return f"tiny/{kind}"


def _parts(kind):
    import transformers as library
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

    words = [
        *FILLERS,
        *WORDS,
        *WORDS.values(),
        "good",
        "fine",
        "bad",
        "poor",
        "went",
        "to",
        "where",
        ".",
    ]
    words += [*" ".join(NAMES + PLACES).lower().split(), "a", "today", "now"]
    known = {
        word: place
        for place, word in enumerate(["[PAD]", "[CLS]", "[SEP]", "[MASK]", "[UNK]", *words])
    }
    tokenizer = Tokenizer(models.WordPiece(known))
    tokenizer.normalizer, tokenizer.pre_tokenizer = (
        normalizers.Lowercase(),
        pre_tokenizers.BertPreTokenizer(),
    )
    tokenizer.decoder, specials = decoders.WordPiece(), [("[CLS]", 1), ("[SEP]", 2)]
    single = "$A [SEP]" if kind == "t5" else "[CLS] $A [SEP]"
    tokenizer.post_processor = processors.TemplateProcessing(
        single, f"{single} $B:1 [SEP]:1", specials
    )
    names = dict(zip(("pad", "bos", "eos", "mask", "unk"), known, strict=False))
    yield library.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, **{f"{n}_token": t for n, t in names.items()}
    )
    sizes = {
        "vocab_size": len(known),
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "hidden_size": 32,
    }
    if kind == "t5":
        sizes = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 1, "num_heads": 2}
        config = library.T5Config(
            vocab_size=len(known), **sizes, decoder_start_token_id=0, eos_token_id=2
        )
        yield library.T5ForConditionalGeneration(config)
    elif kind == "gpt2":
        yield library.GPT2LMHeadModel(
            library.GPT2Config(**sizes, n_positions=48, bos_token_id=1, eos_token_id=2)
        )
    else:
        config = library.BertConfig(
            **sizes, intermediate_size=64, max_position_embeddings=64, initializer_range=0.1
        )
        if kind == "nli":
            config.id2label = {0: "contradiction", 1: "entailment"}
        model = (
            library.BertForSequenceClassification if kind == "nli" else library.BertForMaskedLM
        )(config)
        model.bert.embeddings.position_embeddings.weight.data *= 0.2  # so that words matter most
        yield model


def quick(name, task="classify", **options):
    """Settings under which a method learns one of these tasks in a moment."""
    takes = {each["name"] for each in next(m for m in fw.methods() if m["name"] == name)["options"]}
    own = {"width": 32, "depth": 1, "vocabulary": 60, "dropout": 0.0, "warmup": 2, "batch_size": 16}
    own |= {"steps": 150 if task == "translate" else 60, "learning_rate": 0.01}
    if "backbone" in takes and not ("width" in takes and task == "translate"):
        own["backbone"] = checkpoint({"translate": "t5", "generate": "gpt2"}.get(task, "bert"))
        own["learning_rate"] = 0.01 if "rank" in takes else 0.004
        own["learning_rate"] *= 6 if name in ("prefix", "soft-prompt") else 1
        own["steps"] += 90 * (name in ("adapter", "prefix", "soft-prompt", "prompt", "pet"))
    own = {key: value for key, value in own.items() if key in takes}
    return {"diagnose": False, "precision": "full"} | own | options


def fixture_outputs(model):
    """What a stored model gives for one fixed input, column after column."""
    text = "Anna went to Oslo. it is good"
    given = {"question": "where is Anna", "context": text} if model.task == "answer" else [text]
    return [
        cell for column in fw.predict(model, given, keep=[]).to_pydict().values() for cell in column
    ]
