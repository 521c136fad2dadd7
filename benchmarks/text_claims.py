"""What each family of methods for text claims, against its control. Three seeds where quick."""

import argparse
import json
import logging
import math
import time
from collections import Counter
from itertools import pairwise, product
from pathlib import Path
from statistics import mean
from typing import get_args

import numpy as np
import pandas as pd
import torch
import transformers
from torch.profiler import profile

import fitwright as fw
import pictures
from corpora import distant_cue, parts, two_facts, xquad
from fitwright.metrics.text import answer_scores
from fitwright.nets.text.attention import mixer_of
from fitwright.nets.text.shapes import Mixers, Mixing
from runs import WORK, print_table

SEEDS = range(3)
TINY = "google/bert_uncased_L-2_H-128_A-2"


def fitted(data, target, name, seed=0, seconds=3000, valid=None, task=None, **options):
    options = {"diagnose": False} | options
    return fw.fit(
        data, target, task=task, method=name, time=seconds, valid=valid, seed=seed, options=options
    )


def averaged(test, metric, *arguments, **options):
    models = (fitted(*arguments, seed=seed, **options) for seed in SEEDS)
    return mean(fw.evaluate(model, test).metrics[metric] for model in models)


def recurrent(data):
    cue = {"vocabulary": 0, "width": 32, "bidirectional": False, "summary": "last", "steps": 500}
    for name in ("lstm", "elman"):
        score = averaged(
            distant_cue(500, 1), "accuracy", distant_cue(4000, 0), "label", name, patience=0, **cue
        )
        yield "A cue 100 steps back", name, f"{score:.1%}"
    folder = data / "text" / "ud_ewt"
    for ways in (True, False):
        score = averaged(folder, "accuracy", folder, None, "lstm", bidirectional=ways, epochs=3)
        yield "POS tags", f"lstm, bidirectional={ways}", f"{score:.1%}"


def attention(data):
    """One layer's mixing of one text, forwards and backwards. Memory is all that it allocates."""
    for kind in get_args(Mixing):
        costs = []
        for length in (256, 2048, 8192):
            mixer = mixer_of(Mixers(attention=kind), length)
            x, mask = torch.randn(1, length, 128, requires_grad=True), torch.ones(1, length).bool()
            seconds = []
            for _ in range(3):
                started = time.perf_counter()
                mixer(x, mask).sum().backward()
                seconds.append(time.perf_counter() - started)
            with profile(profile_memory=True) as profiler:
                mixer(x, mask).sum().backward()
            memory = sum(max(each.self_cpu_memory_usage, 0) for each in profiler.events())
            costs.append((1000 * min(seconds), memory / 1e6))
        for unit, values in zip(("ms", "MB"), zip(*costs, strict=True), strict=True):
            power = math.log(values[2] / values[1], 4)
            yield (
                kind,
                " / ".join(f"{each:.3g}" for each in values) + f" {unit}",
                f"power {power:.2f}",
            )


def translation(data):
    train, test = parts(data, "cmudict")
    long = pd.read_parquet(test).query("word.str.len() >= 11")
    for name in ("seq2seq", "seq2seq-attention", "seq2seq-transformer", "non-autoregressive"):
        model = fitted(train, "phonemes", name, seconds=40)
        for rows, beams in product((test, long), (1, 4)):
            rate = fw.evaluate(model, rows, options={"beams": beams}).metrics["error_rate"]
            yield (
                "Long words" if rows is long else "All words",
                f"{name}, {beams} beams",
                f"{rate:.1%}",
            )


def plainly_answered(checkpoint, asked):
    """With transformers alone: the likeliest span of up to 30 tokens, in the first 512."""
    name, _, revision = checkpoint.partition("@")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
    net = transformers.AutoModelForQuestionAnswering.from_pretrained(name, revision=revision)
    for row in asked.to_pylist():
        pair = tokenizer(row["question"], row["context"], truncation=True, return_tensors="pt")
        with torch.no_grad():
            found = net(pair["input_ids"])
        inside = torch.tensor([part == 1 for part in pair.sequence_ids()])
        allowed = (inside[:, None] & inside).triu().tril(29)
        scores = (found.start_logits.T + found.end_logits).where(allowed, -math.inf)
        first, last = map(pair.token_to_chars, divmod(int(scores.argmax()), len(inside)))
        yield row["context"][first.start : last.end]


def reading(data):
    train, test = list(two_facts(4000, 0)), list(two_facts(500, 1))
    for hops in (1, 2):
        yield (
            "Two facts",
            f"{hops} hops",
            f"{averaged(test, 'f1', train, None, 'memory-network', hops=hops, epochs=20):.1%}",
        )
    train, test = xquad(data)
    tuned = fitted(train, None, "extractive-qa", steps=0, seconds=20)
    yield (
        "All of XQuAD",
        "SQuAD-tuned DistilBERT",
        json.dumps(fw.evaluate(tuned, data / "text" / "xquad.en.json").metrics),
    )
    asked = fw.predict(tuned, test)
    for name, answers in (
        ("Fitwright", asked["prediction"].to_pylist()),
        ("a plain reading", plainly_answered(tuned.recipe.steps[0].options["backbone"], asked)),
    ):
        articles = json.loads(test.read_text())["data"]
        questions = (q for a in articles for each in a["paragraphs"] for q in each["qas"])
        truths = [[answer["text"] for answer in each["answers"]] for each in questions]
        yield "A quarter of XQuAD", name, f"{answer_scores(truths, list(answers))['f1']:.1%}"
    for steps in (0, 300):
        score = averaged(test, "f1", train, None, "extractive-qa", backbone=TINY, steps=steps)
        yield "A quarter of XQuAD", f"BERT-tiny, {steps} steps", f"{score:.1%}"


def vectors(data):
    from scipy.stats import spearmanr

    texts = [
        *pd.read_parquet(parts(data, "sst2")[0]).text,
        *pd.read_parquet(parts(data, "multi30k")[0]).en,
    ]
    texts += [
        *pd.read_parquet(data / "tables" / "tune" / "clothing_reviews.parquet")[
            "Review Text"
        ].dropna()
    ]
    pairs = data / "text" / "wordsim353.csv"
    for name in ("word2vec", "glove"):
        reports = [
            fw.evaluate(model := fitted(texts, None, name, seed, epochs=5), pairs) for seed in SEEDS
        ]
        yield (
            f"WordSim, {reports[0].rows} pairs",
            name,
            f"{mean(each.score for each in reports):.2f}",
        )
        for query in ("red", "boy - man + woman"):
            yield query, name, ", ".join(word for word, _ in model.nearest(query, 4))
    scores, random = pd.read_csv(pairs).score, np.random.default_rng(0)
    cosines = (np.prod(random.normal(size=(2, len(scores), 100)), 0).sum(1) for _ in SEEDS)
    yield "WordSim", "random vectors", f"{mean(spearmanr(each, scores)[0] for each in cosines):.2f}"


def pretraining(data):
    whole = (data / "text" / "tinyshakespeare.txt").read_text("utf-8")
    paths, cut = (WORK / "plays-train.txt", WORK / "plays-test.txt"), len(whole) * 19 // 20
    for path, text in zip(paths, (whole[:cut], whole[cut:]), strict=True):
        path.write_text(text, "utf-8")
    for network in ("transformer", "lstm"):
        model = fitted(paths[0], None, "causal-lm", seconds=45, network=network)
        known, new = model.solver.blueprint.lexicon.ids([whole[:cut], whole[cut:]])
        bits = fw.evaluate(model, paths[1]).score * len(whole[cut:]) / len(new)
        yield "Perplexity of a token", network, f"{2**bits:.1f}"
    singles, pairs, kinds = (
        Counter(known),
        Counter(pairwise(known)),
        Counter(a for a, _ in set(pairwise(known))),
    )
    chances = [  # with absolute discounting
        (
            max(pairs[a, b] - 0.75, 0)
            + (0.75 * kinds[a] or 1) * (singles[b] + 1) / (len(known) + len(singles))
        )
        / (singles[a] or 1)
        for a, b in pairwise(new)
    ]
    yield (
        "Perplexity of a token",
        "bigrams of the same tokens",
        f"{np.exp(-np.log(chances).mean()):.1f}",
    )


def transfer(data):
    """Reviews of four stars or more. The control has the same network and vocabulary."""
    reviews = pd.read_parquet(data / "tables" / "tune" / "clothing_reviews.parquet")
    table = pd.DataFrame({"text": reviews["Review Text"], "label": reviews.Rating >= 4})
    table = table.dropna().sample(frac=1, random_state=0)
    test, train = table[:2000], table[3000:]
    real, random = list(train.text), np.random.default_rng(0)
    words = np.array(" ".join(real).split(), object)
    paired = [" ".join(random.permutation(np.tile(random.choice(words, 30), 2))) for _ in real]
    for title, texts, name, steps in (
        ("no pretraining", real, "causal-lm", 0),
        ("causal-lm on the reviews", real, "causal-lm", 2000),
        ("causal-lm on random words in pairs", paired, "causal-lm", 2000),
        ("masked-lm on the reviews", real, "masked-lm", 2000),
    ):
        start = fitted(texts, None, name, task="embed", network="lstm", steps=steps)
        path = str(start.save(WORK / "pretrained.fw"))
        score = averaged(test, "roc_auc", train[:200], "label", "fine-tune", backbone=path)
        yield "ROC AUC with 200 labels", title, f"{score:.3f}"


def cheap(data):
    """One seed, and one pass over half of the rows."""
    train, test = parts(data, "sst2")
    for name in ("fine-tune", "lora", "adapter"):
        model = fitted(train, "label", name, epochs=1, max_rows=3500)
        trained = sum(each.size for each in model.predictor.weights.values())
        size = model.save(WORK / "cheap.fw").stat().st_size
        yield (
            "sst2",
            f"{name}: {trained:,} weights, {size / 1e6:.1f} MB",
            f"{fw.evaluate(model, test).metrics['accuracy']:.1%}",
        )


def prompts(data):
    train, test = map(pd.read_parquet, parts(data, "sst2"))
    test, words = test.sample(400, random_state=0), {"negative": "terrible", "positive": "great"}
    head = {"backbone": "distilbert/distilbert-base-uncased", "steps": 40, "patience": 0}
    for name, options in (("prompt", head | {"words": words}), ("fine-tune", head)):
        few = (train.groupby("label").sample(16, random_state=seed) for seed in SEEDS)
        models = (fitted(rows, "label", name, **options) for rows in few)
        yield (
            "sst2, 16 labels a class",
            name,
            f"{mean(fw.evaluate(m, test).metrics['accuracy'] for m in models):.1%}",
        )
    scores = []
    for seed in SEEDS:
        partly = train.sample(1000, random_state=seed)
        partly.loc[partly.groupby("label").cumcount() >= 16, "label"] = None
        model = fitted(partly, "label", "pet", pattern_steps=40, steps=60, words=words)
        scores.append(fw.evaluate(model, test).metrics["accuracy"])
    yield "sst2, 16 labels a class", "pet, with 968 more texts", f"{mean(scores):.1%}"
    named = fitted(
        train, "label", "zero-shot", seconds=10, words=words, template="This film is {label}."
    )
    yield "sst2, no labels", "zero-shot", f"{fw.evaluate(named, test).score:.1%}"


def languages(data):
    train, chinese = parts(data, "sst2")[0], pd.read_parquet(parts(data, "waimai_zh")[1])
    test = {"text": chinese.review, "label": chinese.label.map({0: "negative", 1: "positive"})}
    for backbone in ("multilingual", "intfloat/e5-small-v2"):
        model = fitted(train, "label", "probe", backbone=backbone, max_rows=2000)
        yield (
            "Trained on sst2, scored on waimai_zh",
            backbone,
            f"{fw.evaluate(model, test).metrics['roc_auc']:.3f}",
        )


def captions(data):
    """No set here has captions, so each image is given its class in a sentence."""
    train, test = (
        [
            {"photo": str(path), "caption": f"this is a {path.parent.name}"}
            for path in sorted(folder.glob("*/*"))[::5]
        ]
        for folder in pictures.parts(data, "cifar10_6k")
    )
    model = fitted(train, "caption", "seq2seq-attention", steps=400, task="translate")
    yield (
        "1,000 images of cifar10_6k",
        "exact captions",
        f"{fw.evaluate(model, test).metrics['exact_match']:.1%}",
    )


if __name__ == "__main__":
    suites = [
        recurrent,
        attention,
        translation,
        reading,
        vectors,
        pretraining,
        transfer,
        cheap,
        prompts,
        languages,
        captions,
    ]
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("data", type=Path)
    arguments.add_argument("suites", nargs="+", choices=[each.__name__ for each in suites])
    asked = arguments.parse_args()
    logging.getLogger("fitwright").setLevel("ERROR")
    WORK.mkdir(exist_ok=True)
    for name in asked.suites:
        print_table(["claim", "contestant", "result"], globals()[name](asked.data))
