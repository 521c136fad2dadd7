"""On every table: no failure, the budget kept, default LightGBM beaten, the headline honest."""

from statistics import median

from runs import allowed_seconds, measure, print_table
from tables import listed, parser

arguments = parser(__doc__)
arguments.add_argument("--time", type=float, default=15)
arguments.add_argument("--reuse", action="store_true", help="keep results that are already there")
asked = arguments.parse_args()

results = {
    table: [
        measure(table, name, asked.time, reuse=asked.reuse) for name in ("fitwright", "lightgbm")
    ]
    for table in listed(asked.data, asked.only)
}
done = {table: pair for table, pair in results.items() if "failed" not in pair[0]}
print_table(
    ["table", "set", "seconds", "headline", "test error", "LightGBM", "ratio"],
    [
        [
            table.name,
            table.group,
            f"{ours['fit_seconds']:.1f}",
            *(f"{error:.5g}" for error in (ours["headline"], ours["error"], theirs["error"])),
            f"{ours['error'] / theirs['error']:.3f}",
        ]
        for table, (ours, theirs) in done.items()
    ],
)
pairs, limit = done.values(), allowed_seconds(asked.time)
print(f"\nFailed: {len(results) - len(done)} of {len(results)}")
print(f"Over {limit:g} s: {sum(ours['fit_seconds'] > limit for ours, _ in pairs)}")
print(f"Beats default LightGBM: {sum(ours['error'] < theirs['error'] for ours, theirs in pairs)}")
print(
    f"Median test error over headline: {median(o['error'] / o['headline'] for o, _ in pairs):.3f}"
)
