"""The benchmark's texts, each as a training part and a test part."""

import json

import numpy as np
import pandas as pd

from runs import WORK

# The file, and its columns with the target last.
TABLES = {
    "sst2": ("sst2", ["text", "label"]),
    "trec": ("trec", ["text", "label"]),
    "waimai_zh": ("waimai_zh", ["review", "label"]),
    "sick_nli": ("sick_nli", ["sentence_A", "sentence_B", "entailment_judgment"]),
    "multi30k": ("multi30k_en_de", ["en", "de"]),
    "cmudict": ("cmudict_30k", ["word", "phonemes"]),
}


def parts(data, name):
    """A set without a test part of its own gives up a random tenth."""
    file, columns = TABLES[name]
    table = pd.read_parquet(data / "text" / f"{file}.parquet")
    if "split" not in table:
        table["split"] = np.where(
            np.random.default_rng(0).random(len(table)) < 0.1, "test", "train"
        )
    paths = WORK / f"{name}-train.parquet", WORK / f"{name}-test.parquet"
    for path, part in zip(paths, ("train", "test"), strict=True):
        table.loc[table.split == part, columns].to_parquet(path, index=False)
    return paths


def target_of(name):
    return TABLES[name][1][-1]


def xquad(data):
    """Three quarters of the articles, and the rest."""
    articles = json.loads((data / "text" / "xquad.en.json").read_text("utf-8"))["data"]
    paths = WORK / "xquad-train.json", WORK / "xquad-test.json"
    for is_test, path in enumerate(paths):
        own = [each for place, each in enumerate(articles) if (place % 4 == 0) == is_test]
        path.write_text(json.dumps({"data": own}))
    return paths


def two_facts(count, seed):
    """Where is the thing? One sentence says who has it, and another where that person is."""
    random = np.random.default_rng(seed)
    names, things = ["Ann", "Bob", "Cy", "Di"], ["ball", "key", "book", "cup"]
    places = ["hall", "garden", "office", "kitchen", "shed", "attic"]
    for _ in range(count):
        where, owners = random.permutation(places)[:4], random.permutation(4)
        facts = [f"{name} went to the {place}." for name, place in zip(names, where, strict=True)]
        facts += [
            f"{names[at]} took the {thing}." for at, thing in zip(owners, things, strict=True)
        ]
        asked = random.integers(4)
        yield {
            "context": " ".join(random.permutation(facts)),
            "question": f"Where is the {things[asked]}?",
            "answer": str(where[owners[asked]]),
        }


def distant_cue(count, seed, distance=100):
    """The first letter is the class, and so many random ones follow it."""
    random = np.random.default_rng(seed)
    labels = random.choice(list("xy"), count)
    texts = [label + "".join(random.choice(list("abcdefgh"), distance)) for label in labels]
    return pd.DataFrame({"text": texts, "label": labels})
