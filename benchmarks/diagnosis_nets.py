"""Verdicts, causes and remedies on faults planted in networks."""

import argparse
import logging
import time
import warnings
from collections import Counter
from pathlib import Path
from statistics import median

import fitwright as fw
from planting_nets import SOURCES, built, planted, prepared, targets, test_loss
from runs import print_table


def judge(case, seconds):
    (x, y), (test_x, test_y) = prepared(case.raw, case.plan)
    net, loss, optimizer = built(case.plan, x, y)
    started = time.monotonic()
    found = fw.diagnose(
        net,
        (x, targets(case.plan, y)),
        test=(test_x, targets(case.plan, test_y)),
        loss=loss,
        optimizer=optimizer,
        time=seconds,
        options={"epochs": case.plan.epochs, "batch_size": case.plan.batch_size},
    )
    taken, closed = time.monotonic() - started, None
    if case.verdict in ("optimization", "model-bias", "overfitting"):
        faulty, sound = case.gap
        repaired = test_loss(found.repaired, test_x, test_y) if found.repaired else faulty
        closed = (faulty - repaired) / (faulty - sound)
    return found, taken, closed


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("data", type=Path)
    arguments.add_argument("group", choices=SOURCES)
    arguments.add_argument("--time", type=float, default=20)
    arguments.add_argument("--cases", nargs="+", help="only those described with such a word")
    arguments.add_argument("--explain", action="store_true", help="print each wrong diagnosis")
    asked = arguments.parse_args()
    logging.getLogger("fitwright").setLevel("ERROR")
    warnings.simplefilter("ignore")

    counts, times, shares = Counter(), [], []
    for case in planted(asked.data, asked.group):
        if asked.cases and not any(word in str(case) for word in asked.cases):
            continue
        found, taken, closed = judge(case, asked.time)
        cause = found.findings[0].cause if found.is_fault else None
        is_right = found.verdict == case.verdict and case.cause in (None, cause)
        name = case.cause or case.verdict
        counts.update(
            {
                (name, "cases"): 1,
                (name, "verdict"): found.verdict == case.verdict,
                (name, "right"): is_right,
            }
        )
        times.append(taken)
        shares += [closed] * (closed is not None)
        print(f"{' X'[not is_right]} {case} -> {found.verdict}, {cause}, {taken:.1f} s", flush=True)
        if asked.explain and not is_right:
            print(found)
    names, columns = dict.fromkeys(name for name, _ in counts), ("cases", "verdict", "right")
    rows = [[name, *(int(counts[name, column]) for column in columns)] for name in names]
    rows.append(["all", *(sum(row[place] for row in rows) for place in (1, 2, 3))])
    print_table(["planted", "cases", "right verdict", "and right cause"], rows)
    print(f"\nSeconds: median {median(times):.1f}, most {max(times):.1f}")
    print(f"Median gap closed: {median(shares or [0]):.0%}")
