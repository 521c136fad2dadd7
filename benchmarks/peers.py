"""Fitwright at several budgets against AutoGluon and FLAML at 60 seconds.

The peers need an environment of their own; docs/benchmarks.md says how to make it.
"""

from statistics import median

from runs import measure, print_table
from tables import listed, parser

PEERS = ("autogluon-medium", "autogluon-best", "flaml")
COSTS = {
    "fit_seconds": ".1f",
    "row_ms": ".2f",
    "rows_per_second": ",.0f",
    "disk_mb": ".1f",
    "peak_mb": ",.0f",
}

arguments = parser(__doc__)
arguments.add_argument("--peer-python", required=True, help="the Python of the peers' environment")
arguments.add_argument("--times", type=float, nargs="+", default=[6, 15, 60])
arguments.add_argument(
    "--reuse", choices=["peers", "all"], help="keep results that are already there"
)
asked = arguments.parse_args()

ours = [f"fitwright {budget:g} s" for budget in asked.times]
results = {}
for table in listed(asked.data, asked.only):
    measured = [measure(table, peer, 60, asked.peer_python, bool(asked.reuse)) for peer in PEERS]
    measured += [measure(table, "fitwright", t, reuse=asked.reuse == "all") for t in asked.times]
    results[table.name] = dict(zip([*PEERS, *ours], measured, strict=True))


def over_best_peer(row, name):
    errors = {contestant: found.get("error", float("inf")) for contestant, found in row.items()}
    return errors[name] / min(errors[peer] for peer in PEERS)


ratios = {name: [over_best_peer(row, name) for row in results.values()] for name in [*PEERS, *ours]}
print_table(
    ["test error over the best peer's", *ratios],
    [
        *(
            [table, *(f"{each[at]:.3f}" for each in ratios.values())]
            for at, table in enumerate(results)
        ),
        ["**median**", *(f"{median(each):.3f}" for each in ratios.values())],
        ["**worst**", *(f"{max(each):.3f}" for each in ratios.values())],
        [
            "**tables won**",
            *[""] * len(PEERS),
            *(sum(r < 1 for r in ratios[name]) for name in ours),
        ],
    ],
)
finished = {name: [row for row in results.values() if "failed" not in row[name]] for name in ratios}
print_table(
    ["median", "fit, s", "one row, ms", "rows a second", "on disk, MB", "peak memory, MB"],
    [
        [name, *(format(median(row[name][cost] for row in rows), f) for cost, f in COSTS.items())]
        for name, rows in finished.items()
    ],
)
print()
for name in ours:
    pairs = [(row[name], row[PEERS[0]]) for row in finished[name] if "failed" not in row[PEERS[0]]]
    one_row = median(peer["row_ms"] / us["row_ms"] for us, peer in pairs)
    batch = median(us["rows_per_second"] / peer["rows_per_second"] for us, peer in pairs)
    print(f"{name}, median speed over {PEERS[0]}: one row {one_row:.0f}x, batches {batch:.1f}x")
