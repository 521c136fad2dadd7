"""The targets for text: against the transformers Trainer, and against simple baselines."""

import argparse
from pathlib import Path

from corpora import parts, target_of
from networks import json_of, ours
from runs import WORK, print_table

SHARE = 0.46  # of the peer's time, as the budget: the whole command must end within half
SECONDS = {"sst2": 90, "trec": 180, "waimai_zh": 180, "sick_nli": 120}


def told(report, seconds):
    steps = report["recipe"]["steps"]
    backbone = steps[-1]["options"].get("backbone", "").rpartition("/")[2].partition("@")[0]
    return (
        f"`--time {seconds}`: "
        + " and ".join(step["method"] for step in steps)
        + f" on {backbone}" * bool(backbone)
    )


def classified(data, name, seconds, *flags):
    report, taken, scores = ours(*parts(data, name), seconds, "--target", target_of(name), *flags)
    return name, told(report, seconds), f"{scores['accuracy']:.1%}", f"{taken:.0f}"


def peer(data):
    for name in ("sst2", "trec"):
        found = json_of(Path(__file__).with_name("text_peer.py"), *parts(data, name))
        yield name, "Trainer, DistilBERT", f"{found['accuracy']:.1%}", f"{found['seconds']:.0f}"
        yield classified(data, name, int(SHARE * found["seconds"]))


def classes(data):
    for name, seconds in SECONDS.items():
        yield classified(data, name, seconds, "--method", "ngrams")
        yield classified(data, name, seconds)


def tags(data):
    for name, metric, seconds in (("ud_ewt", "accuracy", 300), ("wnut17", "f1", 120)):
        folder = data / "text" / name
        report, taken, scores = ours(folder, folder, seconds)
        held_out = f"held out {report['score']:.1%}, commonest tag {report['baseline']:.1%}"
        yield name, f"{told(report, seconds)}; {held_out}", f"{scores[metric]:.1%}", f"{taken:.0f}"


def translations(data):
    pretrained = ["--set", "instruction=translate English to German:"]
    for name, seconds, flags in (
        ("cmudict", 240, []),
        ("multi30k", 180, []),
        ("multi30k", 60, pretrained),
    ):
        task = "--task", "translate", "--target", target_of(name)
        report, taken, scores = ours(*parts(data, name), seconds, *task, *flags)
        scored = ", ".join(f"{metric} {value:.3g}" for metric, value in scores.items())
        yield (
            name,
            f"{told(report, seconds)}; copying has chrF {report['baseline']:.1f}",
            scored,
            f"{taken:.0f}",
        )


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("data", type=Path)
    arguments.add_argument("suite", choices=["peer", "classes", "tags", "translations"])
    asked = arguments.parse_args()
    WORK.mkdir(exist_ok=True)
    print_table(["data", "contestant", "test score", "seconds"], globals()[asked.suite](asked.data))
