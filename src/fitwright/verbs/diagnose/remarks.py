"""What held-out predictions show without another fit."""

from collections.abc import Iterator

import numpy as np

from fitwright.core.arrays import Array, Matrix, Rows
from fitwright.core.errors import quoted
from fitwright.metrics.scores import METRICS
from fitwright.model.diagnosis import Finding
from fitwright.report.blocks import figure
from fitwright.verbs.diagnose.case import Case, by_class
from fitwright.verbs.diagnose.evidence import bars, unpaired
from fitwright.verbs.diagnose.lab import Trial

MOST_ROWS, MOST_COLUMNS, ROWS_CITED = 10_000, 100, 50
LOPSIDED = 0.8
FEWEST_IN_A_SEGMENT, WEAK = 30, 1.5


def imbalance(base: Trial) -> Iterator[Finding]:
    case = base.case
    if not case.has_one_label:
        return
    truth, weight = by_class(case.y[base.rows]), case.weight[base.rows]
    shares = weight @ truth / weight.sum()
    if shares.max() < LOPSIDED:
        return
    is_right = by_class(base.predicted).argmax(axis=1) == case.classes[base.rows]
    accuracy, present = case.mean(base.rows, is_right), np.flatnonzero(shares)
    recalls = (weight * is_right) @ truth[:, present] / (weight @ truth[:, present])
    names = [str(case.labels[place]) for place in present]
    rarest = int(shares[present].argmin())
    yield Finding(
        "imbalance",
        f"Accuracy misleads here. Always answering {quoted(str(case.labels[shares.argmax()]))} "
        f"scores {shares.max():.1%}; the model's likeliest class scores {accuracy:.1%}, and finds "
        f"{recalls[rarest]:.0%} of {quoted(names[rarest])}. Judge by balanced_accuracy, f1 or "
        "average_precision.",
        picture=bars("Share of each class that is found", names[:12], found=recalls[:12]),
        figures={
            "majority": float(shares.max()),
            "accuracy": accuracy,
            "recall": float(recalls[rarest]),
        },
    )


def negative_r2(case: Case, rows: Rows, predicted: Matrix, where: str) -> Iterator[Finding]:
    if case.target.task != "regress":
        return
    if (r2 := METRICS["r2"](case.outcome(rows, predicted), case.weight[rows])) < 0:
        yield Finding(
            "negative-r2",
            f"R² is {figure(r2, 2)} on the {where} rows. Below zero, it means that the model's "
            "errors are larger than those of always predicting these rows' own average: it has "
            "learned noise, or has not learned, or the rows differ from its training rows.",
            figures={"r2": r2},
        )


def wrong_labels(best: Trial) -> Iterator[Finding]:
    """Rows that the best model contradicts firmly, where such firmness is otherwise borne out."""
    case, rows = best.case, best.rows
    if case.target.task == "regress":
        # Errors grow with the amount, so each is measured against those of like predictions.
        errors, surprise = np.abs(best.predicted - case.y[rows])[:, 0], np.zeros(len(rows))
        for alike in np.array_split(
            np.argsort(best.predicted[:, 0]), np.clip(len(rows) // 100, 1, 10)
        ):
            surprise[alike] = errors[alike] / (np.quantile(errors[alike], 0.75) + 0.02)
        doubted, why = surprise > 5, "five times as far from the prediction as is usual"
    elif case.has_one_label:
        chances, classes = by_class(best.predicted), case.classes[rows]
        own = chances[np.arange(len(rows)), classes]
        # Confident learning (Northcutt, Jiang and Chuang, 2021): each class has its own bar.
        bar = np.bincount(classes, own, chances.shape[1]) / np.maximum(
            np.bincount(classes, minlength=chances.shape[1]), 1
        )
        firm = chances.max(axis=1) >= np.maximum(bar[chances.argmax(axis=1)], 0.8)
        surprise = bar[classes] / (own + 1e-9)
        doubted, why = firm & (surprise > 15), "firmly predicted to be of another class"
    else:
        return
    if doubted.any():
        which = "held-out" if rows[0] < len(case.train) else "validation"
        order = np.flatnonzero(doubted)[np.argsort(-surprise[doubted], kind="stable")]
        numbers = case.numbers[rows[order[:ROWS_CITED]]].tolist()
        yield Finding(
            "wrong-labels",
            f"{len(order):,} of {len(rows):,} {which} rows are {why}, so their labels may be "
            f"wrong. Check row{'s' * (len(order) > 1)} {', '.join(map(str, numbers[:8]))} first.",
            rows=tuple(numbers),
            figures={"count": len(order)},
        )


def weak_segments(base: Trial) -> Iterator[Finding]:
    """For each column, the range or level with the most loss beyond its share."""
    case, table = base.case, base.case.table
    kept = case.some(np.arange(len(base.rows)), MOST_ROWS)
    rows, losses = base.rows[kept], base.losses[kept]
    weight, usual = case.weight[rows], case.mean(rows, losses)
    found: list[tuple[float, float, str, str, Array]] = []
    for name in list(table.values)[:MOST_COLUMNS]:
        bins = table.bins(name, rows, 12 if table.is_category(name) else 5)
        codes = bins.codes[rows]
        sizes, totals = np.bincount(codes), np.bincount(codes, weight) + 1e-300
        means = np.bincount(codes, weight * losses) / totals
        errors = np.sqrt(np.bincount(codes, np.square(weight * (losses - means[codes])))) / totals
        is_weak = (
            (sizes >= FEWEST_IN_A_SEGMENT) & (means > WEAK * usual) & (means - 3.5 * errors > usual)
        )
        if is_weak.any():
            excess = np.where(is_weak, (means - usual) * totals, 0)
            code = int(excess.argmax())
            found.append((excess[code], means[code], name, bins.label(code), codes == code))
    if not (worst := sorted(found, key=lambda each: -each[0])[:5]):
        return
    labels = [f"{name}: {label}" for _, _, name, label, _ in worst]
    _, mean, name, label, inside = worst[0]
    sides = (rows[inside], losses[inside]), (rows[~inside], losses[~inside])
    yield Finding(
        "weak-segments",
        f"The model is weakest where {quoted(name)} is {label} ({inside.mean():.0%} of rows): "
        f"{case.measure} there is {mean / usual:.1f} times the average.",
        experiment=unpaired(case, "From those rows to the others.", *sides),
        picture=bars(
            case.measure.capitalize(),
            ["all rows", *labels],
            loss=[usual, *(each[1] for each in worst)],
        ),
        columns=tuple(each[2] for each in worst),
    )
