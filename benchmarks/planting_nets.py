"""Faults planted in ordinary PyTorch networks.

A case is kept only if a plain loop bears its label out on test rows. Nothing here uses Fitwright.
"""

import pickle
from collections import deque
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
import pandas as pd
import torch
from torch import nn, optim
from torch.nn import functional

from pictures import parts
from runs import WORK

ROWS, TEST_ROWS = 2400, 1200
UNIT = 500  # the spread of an unscaled target
FAULTY, HEALTHY = 0.2, 0.05  # a fault costs at least the first share; health at most the second
SOURCES = {
    "tune": ["dry_bean", "house_sales", "mnist_6k", "phoneme", "concrete", "abalone", "segment"],
    "check": ["bike_sharing", "fashion", "sick", "ames_housing", "online_shoppers", "semeion"],
}


@dataclass(frozen=True)
class Plan:
    depth: int = 2
    width: int = 64
    activation: str = "ReLU"
    start: str = "usual"
    ending: str = ""
    dropout: float = 0.0
    normed: bool = False
    loss: str = "usual"
    optimizer: str = "Adam"
    rate: float = 0.003
    epochs: int = 12
    batch_size: int = 64
    data: str = "scaled"
    rows: int = ROWS


SGD = {"optimizer": "SGD", "rate": 0.05}
DEEP = {"depth": 12, "width": 32}
SURE, SMOOTH = {"rate": 0.01, "start": "confident"}, {"depth": 1, "activation": "Tanh"}
STEEP = {"batch_size": ROWS, "epochs": 150, "data": "lopsided", "depth": 1}
FEW = {"rows": 400, "epochs": 20}
# The verdict and its cause, how many cases, the planted settings, and those of the control.
PLANTS = [
    ("optimization", "vanishing-gradients", 2, DEEP | SGD | {"activation": "Sigmoid"}, SGD),
    ("optimization", "vanishing-gradients", 1, DEEP | SGD | {"start": "small"}, SGD),
    ("optimization", "exploding-gradients", 2, DEEP | SGD | {"start": "large"}, SGD),
    ("optimization", "dead-units", 3, {"start": "negative biases"}, {}),
    ("optimization", "learning-rate-high", 2, {"rate": 1.0}, {}),
    ("optimization", "learning-rate-high", 1, SGD | {"rate": 8.0}, SGD),
    ("optimization", "learning-rate-low", 2, {"rate": 1e-5}, {}),
    ("optimization", "learning-rate-low", 1, SGD | {"rate": 2e-4}, SGD),
    ("optimization", "unscaled-inputs", 3, SGD | {"data": "raw"}, SGD),
    ("optimization", "unscaled-target", 2, {"data": "raw target"}, {}),
    ("optimization", "depth", 1, {"depth": 24, "width": 16, "normed": True}, {"width": 16}),
    ("optimization", "missing-inputs", 1, {"data": "gaps"}, {}),
    ("optimization", "nan-loss", 1, SURE | {"loss": "log of softmax"}, SURE),
    ("optimization", "valley", 2, STEEP | SGD, STEEP | {"rate": 0.01}),
    ("optimization", "saddle", 2, SMOOTH | SGD | {"start": "zeros"}, SMOOTH | SGD),
    ("optimization", "loss-pairing", 2, {"ending": "Softmax"}, {}),
    ("optimization", "loss-pairing", 1, SGD | {"ending": "Softmax", "loss": "squared"}, SGD),
    ("optimization", "loss-pairing", 1, {"loss": "broadcast"}, {}),
    ("model-bias", None, 2, SMOOTH | {"width": 1, "rate": 0.02, "epochs": 25}, {}),
    ("overfitting", None, 3, FEW | {"width": 256, "epochs": 150}, FEW | {"dropout": 0.3}),
    ("mismatch", None, 2, {"data": "other unit"}, {}),
    ("leakage", None, 1, {"data": "copies"}, {}),
    ("leakage", None, 1, {"data": "answer"}, {}),
    ("healthy", None, 6, {}, {}),
]  # fmt: skip


@dataclass(frozen=True)
class Case:
    source: str
    verdict: str
    cause: str | None
    plan: Plan
    raw: tuple  # inputs and targets
    gap: tuple[float, float]  # the test loss with the fault, and without

    def __str__(self):
        changed = {k: v for k, v in vars(self.plan).items() if v != getattr(Plan(), k)}
        return f"{self.cause or self.verdict} in {self.source}, {changed}"


def loaded(data, name):
    """Raw inputs; and classes, or a standardised amount."""
    path = parts(data, name)[0] if name == "fashion" else data / "images" / f"{name}.npz"
    if path.exists():
        arrays = {key.removesuffix("_train"): each for key, each in np.load(path).items()}
        x, y = arrays["x"][:, None], arrays["y"].astype(int)
        x = x.reshape(len(x), 1, 14, 2, 14, 2).mean((3, 5)) if x.shape[2] == 28 else x
    else:
        entry = pd.read_csv(data / "tables" / "index.csv").set_index("name").loc[name]
        table = pd.read_parquet(data / "tables" / entry.path).drop_duplicates()
        y, x = table.pop(entry.target), table.select_dtypes("number")
        x = x.fillna(x.median())
        x = x.loc[:, (x.std() > 0) & ~x.columns.isin(["id", "Id", "instant"])].to_numpy()
        y = (
            ((y - y.mean()) / y.std()).to_numpy("f4")[:, None]
            if entry.task == "regression"
            else pd.factorize(y)[0]
        )
    rows = np.random.default_rng(0).permutation(len(x))[: ROWS + TEST_ROWS]
    return torch.tensor(x[rows]).float(), torch.tensor(y[rows])


def prepared(raw, plan):
    """Training and test rows, or None where the plan does not suit the data."""
    (x, y), random = raw, torch.Generator().manual_seed(0)
    is_table, is_amount = x.ndim == 2, y.is_floating_point()
    needs_classes = plan.ending or plan.loss == "log of softmax"
    needs_amounts = plan.loss == "broadcast" or plan.data == "raw target"
    if is_amount if needs_classes else needs_amounts and not is_amount:
        return None
    if not is_table and (plan.data in ("lopsided", "answer") or plan.depth != 2):
        return None
    if plan.data != "raw":
        x = (x - x.mean(0)) / x.std(0) if is_table else (x - x.mean()) / x.std()
    if plan.data == "raw target":
        y = UNIT * (y + 3)
    if plan.data == "gaps":
        x = x.masked_fill(torch.rand(x.shape, generator=random) < 0.002, torch.nan)
    if plan.data == "lopsided":  # scaled, but with one direction far steeper than the others
        x = x + 6 * x[:, :1]
    if plan.data == "answer":
        x = torch.cat([x, y.view(-1, 1) + 0.01 * torch.randn(len(y), 1, generator=random)], 1)
    cut = 2 * len(x) // 3
    train, test = (x[:cut][: plan.rows], y[:cut][: plan.rows]), (x[cut:], y[cut:])
    if plan.data == "other unit":
        test = test[0] * 0.3 + 1.5, test[1]
    if plan.data == "copies":
        test = tuple(
            torch.cat([old[:500], new[:500]]) for old, new in zip(train, test, strict=True)
        )
    return train, test


def built(plan, x, y):
    """The net, its loss and its optimizer."""
    torch.manual_seed(0)
    outputs, layers, inputs = 1 if y.is_floating_point() else int(y.max()) + 1, [], x.shape[1]
    if x.ndim == 4:
        layers = [nn.Conv2d(1, 8, 3, 2), getattr(nn, plan.activation)(), nn.Flatten()]
        inputs = nn.Sequential(*layers)(x[:1]).shape[1]
    for sizes in pairwise([inputs, *[plan.width] * (plan.depth - (x.ndim == 4))]):
        layers += [nn.Linear(*sizes), *[nn.BatchNorm1d(plan.width)] * plan.normed]
        layers += [getattr(nn, plan.activation)(), nn.Dropout(plan.dropout)]
    net = nn.Sequential(
        *layers, nn.Linear(plan.width, outputs), *[nn.Softmax(1)] * bool(plan.ending)
    )
    weighted = [layer for layer in net if hasattr(layer, "weight")]
    for layer in weighted:
        if spread := {"small": 0.02, "large": 1.0, "zeros": 1e-30}.get(plan.start):
            nn.init.normal_(layer.weight, std=spread * (plan.start != "zeros"))
            nn.init.zeros_(layer.bias)
        if plan.start == "negative biases" and layer is not weighted[-1]:
            nn.init.constant_(layer.bias, -4)
    if plan.start == "confident":
        weighted[-1].weight.data *= 150
    loss = {
        "usual": nn.MSELoss() if y.is_floating_point() else nn.CrossEntropyLoss(),
        "squared": nn.MSELoss(),
        "broadcast": nn.MSELoss(),
        "log of softmax": lambda output, y: (
            -(output.softmax(1).log() * functional.one_hot(y, outputs)).sum(1).mean()
        ),
    }[plan.loss]
    return net, loss, getattr(optim, plan.optimizer)(net.parameters(), lr=plan.rate)


def targets(plan, y):
    return (
        functional.one_hot(y).float()
        if plan.loss == "squared"
        else y.flatten()
        if plan.loss == "broadcast"
        else y
    )


def test_loss(net, x, y):
    """Log loss with a floor on probabilities, or squared error."""
    with torch.no_grad():
        output = net.eval()(x)
    if y.is_floating_point():
        errors = (output - y) / (UNIT if y.mean() > UNIT else 1)
        return float(errors.square().nan_to_num(1e12).clamp(max=1e12).mean())
    is_softmax = any(isinstance(layer, nn.Softmax) for layer in net.modules())
    chances = (output if is_softmax else output.softmax(1)).nan_to_num().clamp(min=1e-4)
    return float(functional.nll_loss(chances.log(), y))


def measured(raw, plan, decay=False):
    (x, y), test = prepared(raw, plan)
    (net, loss, optimizer), y = built(plan, x, y), targets(plan, y)
    gradients = deque(maxlen=2)
    for epoch in range(plan.epochs):
        optimizer.param_groups[0]["lr"] = plan.rate * (1 - decay * epoch / plan.epochs)
        for rows in torch.randperm(len(x)).split(plan.batch_size):
            optimizer.zero_grad()
            loss(net(x[rows]), y[rows]).backward()
            optimizer.step()
            gradients.append(torch.cat([weight.grad.flatten() for weight in net.parameters()]))
    if plan.data == "lopsided" and plan.optimizer == "SGD" and gradients[0] @ gradients[1] > 0:
        return 0.0  # it does not bounce, so it is no valley
    return test_loss(net, *test)


def _borne_out(source, raw, verdict, cause, planted, control):
    plan = Plan(**planted)
    if prepared(raw, plan) is None:
        return None
    if verdict == "healthy":  # the best of a small grid, unless other remedies do much better
        grid = product((0.001, 0.004), (12, 40), (0.0, 0.2))
        losses = {(p := Plan(rate=r, epochs=e, dropout=d)): measured(raw, p) for r, e, d in grid}
        plan = min(losses, key=losses.get)
        others = (
            replace(plan, epochs=3 * plan.epochs),
            replace(plan, width=256),
            replace(plan, rate=3 * plan.rate),
        )
        gap = losses[plan], min(measured(raw, other, decay=True) for other in others)
        return (
            Case(source, verdict, cause, plan, raw, gap)
            if gap[1] > (1 - HEALTHY) * gap[0]
            else None
        )
    gap = measured(raw, plan), measured(raw, Plan(**control))
    is_real = plan.data == "copies" or min(gap) < (1 - FAULTY) * max(gap)
    is_real &= cause != "valley" or gap[0] < 5  # or else it diverged, which is another fault
    is_right_way = plan.data == "copies" or (gap[0] < gap[1]) == (verdict == "leakage")
    return Case(source, verdict, cause, plan, raw, gap) if is_real and is_right_way else None


def planted(data, group):
    """Each plant goes round the sources until it has its cases. Healthy ones may use other rows."""
    if (path := WORK / f"planted-nets-{group}.pickle").exists():
        return pickle.loads(path.read_bytes())
    names, cases = SOURCES[group], []
    raws = {name: loaded(data, name) for name in names}
    for turn, (verdict, cause, count, *plans) in enumerate(PLANTS):
        sources = [(name, raws[name]) for name in np.roll(names, -turn)]
        sources += [(name, tuple(part.flip(0) for part in raw)) for name, raw in sources]
        found = filter(None, (_borne_out(*source, verdict, cause, *plans) for source in sources))
        cases += [case for _, case in zip(range(count), found, strict=False)]
    WORK.mkdir(exist_ok=True)
    path.write_bytes(pickle.dumps(cases))
    return cases
