"""Images against fastai and a plain loop, spoken digits, and detectors."""

import argparse
import json
import subprocess
import sys
import time
from contextlib import suppress
from itertools import product
from pathlib import Path
from statistics import mean

import psutil

from pictures import parts, spoken_digits, unpacked
from runs import WORK, print_table

RESNET = "resnet18.a1_in1k"
MOBILE = "mobilenetv3_large_100.ra_in1k"
CONVNEXT = "convnext_tiny.fb_in22k"
# The library, backbone, side and epochs. fastai's fine_tune adds one epoch with a frozen body.
FASTAI = [("fastai", backbone) for backbone in (RESNET, MOBILE, CONVNEXT)]
PEERS = {
    name: [
        *((*peer, side, epochs) for peer, side in zip(FASTAI, sides, strict=True)),
        ("plain", RESNET, sides[0], epochs + 1),
    ]
    for name, sides, epochs in (
        ("cifar10_6k", (96, 96, 64), 3),
        ("ants_bees", (224, 224, 224), 3),
        ("fashion", (32, 32, 32), 1),
    )
}
SPEAKERS = ("george", "jackson", "lucas", "nicolas", "theo", "yweweler")
SHARE = 0.42  # of a peer's time, as the budget: the whole command must end within half
MODEL = WORK / "network.fw"


def json_of(*command):
    done = subprocess.run([sys.executable, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout[done.stdout.index("{") :])


def ours(train, test, seconds, *flags):
    """The fit's report, its seconds as a command, and the scores of the file on the test part."""
    started = time.monotonic()
    report = json_of(
        "-m", "fitwright", "fit", train, "--time", seconds, *flags, "-o", MODEL, "--json"
    )
    taken = time.monotonic() - started
    return report, taken, json_of("-m", "fitwright", "evaluate", MODEL, test, "--json")["metrics"]


def chosen(report):
    (step,), network = report["recipe"]["steps"], report["network"]
    size = f" at {step['options']['size']}" if "size" in step["options"] else ""
    loading = f", loading {network['loading_share']:.0%}" if network["curve"] else ""
    backbone = step["options"].get("backbone", "").rpartition("/")[2]
    return f"{step['method']} {backbone}".strip() + size + loading


def images(asked):
    for name in asked.only or PEERS:
        (train, test), results = parts(asked.data, name), {}
        for peer in PEERS[name]:
            path = WORK / f"{name}-{'-'.join(map(str, peer))}.json"
            if not (asked.reuse and path.exists()):
                path.write_text(
                    json.dumps(
                        json_of(Path(__file__).with_name("image_peer.py"), *peer, train, test)
                    )
                )
            results[peer] = result = json.loads(path.read_text())
            yield (
                name,
                "{} {} at {}, {} epochs".format(*peer),
                f"{result['accuracy']:.1%}",
                f"{result['seconds']:.0f}",
            )
        best = max(
            (r for peer, r in results.items() if peer[0] == "fastai"), key=lambda r: r["accuracy"]
        )
        halves = [int(SHARE * result["seconds"]) for result in (best, results[PEERS[name][-1]])]
        top, reached = max(result["accuracy"] for result in results.values()), 0
        for seconds in (
            [] if asked.peers_only else [*sorted(halves), *[120] * (name == "cifar10_6k")]
        ):
            if reached < top or seconds not in halves:  # else less time has already beaten both
                report, taken, scores = ours(train, test, seconds)
                contestant = f"Fitwright, `--time {seconds}`: {chosen(report)}"
                reached = scores["accuracy"]
                yield name, contestant, f"{reached:.1%}", f"{taken:.0f}"


def speech(asked):
    splits = {"takes 0 to 4": (lambda speaker, take: take < 5, "--drop")}
    for pair in (SPEAKERS[:2], SPEAKERS[2:4], SPEAKERS[4:]):
        splits[" and ".join(pair)] = lambda speaker, take, pair=pair: speaker in pair, "--group"
    for name, (is_test, flag) in splits.items():
        train, test = spoken_digits(asked.data, name.split()[0], is_test)
        report, taken, scores = ours(train, test, 60, "--target", "digit", flag, "speaker")
        expected = f"{chosen(report)}; held out {report['metrics']['accuracy']:.1%}"
        yield name, expected, f"{scores['accuracy']:.1%}", f"{taken:.0f}"


def objects(asked):
    import fitwright as fw

    boxes = asked.data / "images" / "bccd_voc.zip"
    for method in ("r-cnn", "fast-rcnn", "faster-rcnn"):
        _, taken, scores = ours(boxes, boxes, asked.time, "--method", method)
        model, timings = fw.load(MODEL), []
        files = sorted((unpacked(boxes) / "JPEGImages").iterdir())[:16]
        for _ in range(2):
            started = time.monotonic()
            model.predict(files)
            timings.append((time.monotonic() - started) / len(files))
        yield (
            method,
            f"{1000 * min(timings):.0f} ms an image",
            f"{scores['map50']:.3f}",
            f"{taken:.0f}",
        )


def claims(asked):
    """On cifar10_6k, over three seeds."""
    import fitwright as fw

    train, test = parts(asked.data, "cifar10_6k")
    deep = {"depth": 12, "width": 8, "epochs": 3}
    for choice in (
        fw.method("cnn", width=16, epochs=10),
        fw.method("image-mlp", width=29, epochs=10),
        fw.method("resnet", **deep),
        fw.method("resnet", shortcuts=False, **deep),
    ):
        models = [
            fw.fit(train, method=choice, time=600, seed=seed, options={"diagnose": False})
            for seed in range(3)
        ]
        networks = [model.record.network for model in models]
        loss = mean(network.curve[-1][1] for network in networks)
        weights = sum(layer.parameters for layer in networks[0].layers)
        accuracy = mean(fw.evaluate(model, test).metrics["accuracy"] for model in models)
        told = f"{weights:,} parameters; training loss {loss:.2f}"
        yield (
            f"{choice.name} {choice.options}",
            told,
            f"{accuracy:.1%}",
            f"{models[-1].record.seconds:.0f}",
        )


def memory(asked):
    """The most memory of its own that a command holds. Mapped files do not count."""
    source, folder = parts(asked.data, "ants_bees")[0], WORK / "many-photos"
    for copy, path in product(range(60), sorted(source.glob("*/*"))):
        (link := folder / path.parent.name / f"{copy}-{path.name}").parent.mkdir(
            parents=True, exist_ok=True
        )
        if not link.exists():
            link.symlink_to(path.resolve())
    for rows in (1500, 14_640):
        settings = [f"--set={each}" for each in (f"max_rows={rows}", "decode_size=224", "steps=20")]
        fit = ["fit", folder, "--method=cnn", *settings, "-o", MODEL]
        started, peak = time.monotonic(), 0
        process = psutil.Popen([sys.executable, "-m", "fitwright", *fit], stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, (held := process.memory_info()).rss - held.shared)
            time.sleep(0.05)
        decoded = f"{rows * 3 * 223 * 167 / 1e6:,.0f} MB decoded"
        yield (
            f"{rows:,} images",
            decoded,
            f"{peak / 1e6:,.0f} MB",
            f"{time.monotonic() - started:.0f}",
        )


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("data", type=Path)
    arguments.add_argument("suite", choices=["images", "speech", "objects", "claims", "memory"])
    arguments.add_argument("--only", nargs="+", choices=PEERS)
    arguments.add_argument("--reuse", action="store_true", help="keep the peers' earlier results")
    arguments.add_argument("--peers-only", action="store_true")
    arguments.add_argument("--time", type=int, default=120, help="for each detector")
    asked = arguments.parse_args()
    WORK.mkdir(exist_ok=True)
    print_table(["data", "contestant", "test score", "seconds"], globals()[asked.suite](asked))
