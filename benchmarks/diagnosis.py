"""Verdicts and remedies on planted faults."""

import logging
import time
import warnings
from collections import Counter
from contextlib import suppress
from statistics import median

import numpy as np

import fitwright as fw
from planting import QUOTAS, loss, planted
from runs import allowed_seconds, print_table
from tables import listed, parser

VERDICTS = [*QUOTAS, "inconclusive"]


def closed_share(case, remedied):
    """Of the gap between the faulty model and a well-tuned one, on rows that neither has seen."""
    return (
        0.0
        if remedied is None
        else (case.faulty - scored(case, remedied)) / (case.faulty - case.tuned)
    )


def scored(case, model):
    return loss(model, case.deployed)


def judge(case, seconds):
    started = time.monotonic()
    found = fw.diagnose(
        case.estimator, case.train, "y", test=case.test, time=seconds, group=case.group
    )
    result = {"verdict": found.verdict, "seconds": time.monotonic() - started}
    repaired = found.repaired
    result["with repair"] = time.monotonic() - started
    if case.deployed is not None and case.faulty > case.tuned:
        result["closed"] = closed_share(case, repaired)
        result["random"] = 0.0
        with suppress(ValueError):
            result["random"] = closed_share(case, case.at_random())
    return result, found


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--time", type=float, default=20)
    arguments.add_argument(
        "--cases", nargs="+", help="only those whose description has such a word"
    )
    arguments.add_argument("--explain", action="store_true", help="print each wrong diagnosis")
    asked = arguments.parse_args()
    logging.getLogger("fitwright").setLevel("ERROR")
    warnings.simplefilter("ignore")

    results = []
    for case in planted(listed(asked.data, asked.only)):
        description = f"{case.label}: {case.name}, {case.table}"
        if not asked.cases or any(word in description for word in asked.cases):
            result, found = judge(case, asked.time)
            results.append(result | {"label": case.label})
            mark = "  " if found.verdict == case.label else "X "
            closed = f", closed {result['closed']:.0%}" if "closed" in result else ""
            print(
                f"{mark}{description} -> {found.verdict}, {result['seconds']:.1f} s{closed}",
                flush=True,
            )
            if asked.explain and found.verdict != case.label:
                print(found)

    def median_of(key, label):
        values = [r[key] for r in results if key in r and label in (None, r["label"])]
        return f"{median(values):.0%}" if values else ""

    counts = Counter((result["label"], result["verdict"]) for result in results)
    print_table(
        ["planted", *VERDICTS, "gap closed", "by a random remedy"],
        [
            [
                label,
                *(counts[label, v] or "" for v in VERDICTS),
                median_of("closed", label),
                median_of("random", label),
            ]
            for label in QUOTAS
        ],
    )
    right = sum(counts[label, label] for label in QUOTAS)
    alarms = sum(counts["healthy", verdict] for verdict in VERDICTS[1:-1])
    print(f"\nRight: {right} of {len(results)}")
    print(f"False alarms: {alarms} of {sum(counts['healthy', verdict] for verdict in VERDICTS)}")
    print(f"Median gap closed: {median_of('closed', None)}; at random: {median_of('random', None)}")
    for key in ("seconds", "with repair"):
        taken = np.array([result[key] for result in results])
        late = (taken > allowed_seconds(asked.time)).sum()
        print(
            f"{key.capitalize()}: median {np.median(taken):.1f}, most {taken.max():.1f}, late "
            f"{late}"
        )
