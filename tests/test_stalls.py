"""The diagnosis of networks: the user's own, and Fitwright's."""

import copy

import numpy as np
import pytest
import torch
from torch import nn, optim
from torch.utils.data import DataLoader, TensorDataset

import fitwright as fw
from scenery import quick, stripes

_RANDOM = torch.Generator().manual_seed(0)
X = torch.randn(700, 4, generator=_RANDOM)
Y = (2 * X[:, 0] + 2 * X[:, 1].abs() - 1.6 + 0.4 * torch.randn(700, generator=_RANDOM) > 0).long()
DATA, NEW = (X[:480], Y[:480]), (X[480:], Y[480:])
OPTIONS = {"epochs": 8, "batch_size": 48, "folds": 2}


def net_of(depth=1, activation=nn.ReLU, weights=None, biases=None, ending=()):
    torch.manual_seed(0)
    layers = [
        m for inputs in [4] + [16] * (depth - 1) for m in (nn.Linear(inputs, 16), activation())
    ]
    net = nn.Sequential(*layers, nn.Linear(16, 2), *ending)
    for layer in (layer for layer in net if isinstance(layer, nn.Linear)):
        if weights is not None:
            nn.init.normal_(layer.weight, std=weights)
        if biases is not None:
            nn.init.constant_(layer.bias, biases)
    return net


def diagnosed(net, data=DATA, rate=0.03, kind=optim.Adam, options=OPTIONS, loss=None, **named):
    optimizer = kind(net.parameters(), lr=rate)
    return fw.diagnose(
        net, data, loss=loss or nn.CrossEntropyLoss(), optimizer=optimizer, options=options, **named
    )


def loss_of(net, x, y):
    return float(nn.functional.cross_entropy(net(x), y).detach())


SGD = {"kind": optim.SGD, "rate": 0.3}
STALLS = {
    "vanishing-gradients": (net_of(6, nn.Sigmoid), SGD | {"rate": 0.1}),
    "exploding-gradients": (net_of(5, weights=3), SGD),
    "dead-units": (net_of(biases=-9), {}),
    "saddle": (net_of(1, nn.Tanh, 0, 0), SGD),
    "learning-rate-high": (net_of(2), {"rate": 3}),
    "learning-rate-low": (net_of(), {"rate": 1e-5}),
    "unscaled-inputs": (net_of(), SGD | {"data": (500 * DATA[0] + 300, DATA[1])}),
    "missing-inputs": (net_of(), {"data": (DATA[0].where(DATA[0] < 2.8, torch.nan), DATA[1])}),
    "loss-pairing": (net_of(), {"loss": nn.NLLLoss()}),
}


@pytest.mark.parametrize("cause", STALLS)
def test_a_stall_is_named_and_remedied(cause):
    net, named = STALLS[cause]
    before, random = copy.deepcopy(net.state_dict()), torch.get_rng_state()
    found = diagnosed(net, **named)
    assert (found.verdict, found.findings[0].cause) == ("optimization", cause)
    assert loss_of(found.repaired, *named.get("data", NEW)) < 0.45
    torch.testing.assert_close(net.state_dict(), before)
    assert torch.get_rng_state().equal(random)


def test_softmax_applied_twice_is_seen_in_the_graph():
    class Hidden(nn.Sequential):
        def forward(self, x):
            return super().forward(x).softmax(1).view(-1, 2)

    found = diagnosed(Hidden(*net_of()))
    assert "squashes that again" in next(
        f.sentence for f in found.findings if f.cause == "loss-pairing"
    )


class Wave(nn.Module):
    def forward(self, x):
        return x.sin()


def test_a_poor_minimum_is_left_by_a_fresh_start():
    x, net = torch.linspace(-1, 1, 200)[:, None], nn.Sequential(nn.Linear(1, 1), Wave())
    net.load_state_dict({"0.weight": torch.tensor([[7.7]]), "0.bias": torch.zeros(1)})
    options = {"epochs": 250, "batch_size": 200, "folds": 2}
    found = diagnosed(net, (x, x.sin() + 0.3 * X[:200, :1]), 0.6, optim.SGD, options, nn.MSELoss())
    assert (found.verdict, found.findings[0].cause) == ("optimization", "minimum")
    assert found.findings[0].figures["least_eigenvalue"] > 0


class Reader(nn.Module):
    """An ordinary recurrent net: it keeps its state, and picks a probability out by index."""

    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(9, 4)
        self.cells = nn.GRU(4, 8, batch_first=True)
        self.head = nn.Linear(8, 1)

    def forward(self, codes):
        states, self.state = self.cells(self.words(codes))
        return self.head(states).sigmoid()[:, -1, 0]


def test_a_recurrent_net_of_codes_is_read_rightly():
    torch.manual_seed(0)
    net, codes = Reader(), torch.randint(9, (400, 5))
    y = ((codes[:, -1] > 4) ^ (torch.rand(400) < 0.15)).float()
    net(codes)
    found = diagnosed(net, (codes[:300], y[:300]), loss=nn.BCELoss(), test=codes[300:] // 3)
    assert found.verdict != "model-bias"
    assert all(weight.grad is None for weight in net.parameters())


def test_class_weights_are_no_fault():
    loss = nn.CrossEntropyLoss(torch.tensor([1.0, 6]))
    assert not diagnosed(net_of(), loss=loss, options=OPTIONS | {"epochs": 20}).is_fault


def test_a_remedy_is_code_that_runs():
    found = diagnosed(net := net_of(biases=-9))
    exec(found.findings[0].remedy.code, {"net": net, "nn": nn})
    assert not net[0].bias.any()


def test_too_small_a_net_is_bias_and_not_optimization():
    assert diagnosed(nn.Linear(4, 2), rate=0.1).verdict == "model-bias"


def test_a_trained_net_from_a_loader_is_started_afresh_and_found_healthy():
    trained = diagnosed(net_of(), rate=1e-5).repaired
    found = diagnosed(
        trained, DataLoader(TensorDataset(*DATA), 24, shuffle=True), options={"folds": 2}, test=NEW
    )
    assert not found.is_fault
    assert "start" in [finding.kind for finding in found.findings]


def test_large_batches_are_compared_with_small_ones():
    data = torch.cat([X, X.flip(1) + 0.5]), torch.cat([Y, Y])
    found = diagnosed(net_of(), data, options={"epochs": 3, "batch_size": 700, "folds": 2})
    figures = next(
        finding.figures for finding in found.findings if finding.cause == "sharp-minimum"
    )
    assert figures["large_batches"] > 0 < figures["small_batches"]


def test_images_that_are_darker_or_copied():
    x, y = stripes(240)
    x = torch.tensor(x).permute(0, 3, 1, 2) / 255
    y = torch.tensor(np.unique(y, return_inverse=True)[1])
    torch.manual_seed(0)
    net = nn.Sequential(nn.Conv2d(3, 4, 4, 4), nn.Tanh(), nn.Flatten(), nn.Linear(64, 3))
    darker = diagnosed(net, (x[:180], y[:180]), test=(0.2 * x[180:], y[180:]))
    mismatch = next(finding for finding in darker.findings if finding.kind == "mismatch")
    assert mismatch.cause == "inputs"
    assert float(mismatch.remedy.code.split()[4]) == pytest.approx(5, rel=0.05)
    assert diagnosed(net, (x[:180], y[:180]), test=(x[150:], y[150:])).verdict == "leakage"


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"data": (X[:, :3], Y)}, "cannot take inputs"),
        ({"data": (X, Y + 5)}, "Cannot pair 2 outputs"),
        ({"data": X}, "with its targets"),
        ({"optimizer": optim.SGD(nn.Linear(1, 1).parameters())}, "none of this network's weights"),
        ({"loss": lambda output: output}, "The loss cannot take"),
    ],
)
def test_mistakes_get_a_way_out(named, message):
    with pytest.raises(fw.FitwrightError, match=message):
        fw.diagnose(net_of(), **{"data": DATA} | named)


def test_a_stalled_fit_names_its_cause_and_diagnose_repairs_it():
    data = stripes(480)
    model = fw.fit(
        data, method="cnn", options=quick("cnn", learning_rate=1e-7, diagnose=True, steps=20)
    )
    found = fw.diagnose(model, data)
    for each in (model.diagnosis, found):
        assert (each.verdict, each.findings[0].cause) == ("optimization", "learning-rate-low")
    assert found.repaired.record.assessment.metrics["accuracy"] > 0.9


def test_a_fit_finds_test_images_that_it_trained_on():
    x, y = stripes(120)
    model = fw.fit(
        (x, y), test=(x[:60], y[:60]), method="probe", options=quick("probe", diagnose=True)
    )
    assert model.diagnosis.verdict == "leakage"
    assert model.diagnosis.findings[0].rows[:3] == (1, 2, 3)
