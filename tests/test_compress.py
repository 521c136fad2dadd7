"""The contract of each method of compress, and each one's own claim."""

import copy
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn

import fitwright as fw
import scenery
import sentences
from cases import TARGETS, customers, measurements, undiagnosed
from fitwright.cli import main
from fitwright.learners.compression.factors import factored
from fitwright.learners.portable.stored import Graph
from fitwright.nets.anatomy import size_of
from fitwright.store.archive import size_of as bytes_of

NAMES = [entry["name"] for entry in fw.methods() if entry["verb"] == "compress"]
(X, Y), (NEW, ANSWERS) = scenery.stripes(150), scenery.stripes(30, seed=1)
EXACT = {"precision": "full"}


def compressed(model, data, name, epochs=12, **options):
    options |= {} if name == "int8" else {"epochs": epochs}
    return fw.compress(model, data, method=name, time=1000, options=EXACT | options)


@pytest.fixture(scope="module")
def cnn():
    return fw.fit((X, Y), method="cnn", options=scenery.quick("cnn", width=24))


@pytest.fixture(scope="module")
def reader():
    return fw.fit(
        sentences.reviews(), "mood", method="fine-tune", options=sentences.quick("fine-tune")
    )


@pytest.mark.parametrize("name", NAMES)
def test_contract(name, cnn, tmp_path):
    before, random = cnn.predict_proba(NEW), torch.get_rng_state()
    small = compressed(cnn, (X, Y), name)
    predicted = small.predict_proba(NEW)

    np.testing.assert_array_equal(cnn.predict_proba(NEW), before)
    assert torch.get_rng_state().equal(random)
    assert (small.predict(NEW) == ANSWERS).mean() >= 0.8
    alone = [small.predict_proba(NEW[at : at + 1])[0] for at in range(6)]
    np.testing.assert_allclose(alone, predicted[:6], atol=1e-4)

    loaded = fw.load(path := small.save(tmp_path / "small.fw"))
    np.testing.assert_array_equal(loaded.predict_proba(NEW), predicted)
    np.testing.assert_array_equal(copy.deepcopy(small).predict_proba(NEW), predicted)
    assert loaded.report().to_html() == small.report().to_html()
    assert "the fit held out" in small.record.validation
    original, own = small.report().frontier[:2]
    assert 0 <= own["bytes"] - path.stat().st_size < 2000
    assert original["bytes"] == bytes_of(cnn)
    if name not in ("early-exit", "slimmable"):
        assert own["bytes"] < 0.7 * original["bytes"]
    assert fw.export(loaded, tmp_path / "small.onnx").largest_difference < 0.05


@pytest.mark.parametrize("name", ["prune-neurons", "distill", "int8", "early-exit", "slimmable"])
def test_a_reader_too(name, reader, tmp_path):
    new = sentences.reviews(40, seed=1)
    options = {"student": "shallower"} if name == "distill" else {}
    small = compressed(reader, sentences.reviews(), name, 6, **options)
    assert (small.predict(new) == new.mood).mean() >= 0.8
    np.testing.assert_allclose(small.predict_proba(sentences.AWKWARD).sum(axis=1), 1)
    alone = [small.predict_proba([text])[0] for text in new.review[:5]]
    np.testing.assert_allclose(alone, small.predict_proba(new)[:5], atol=1e-4)


def test_methods_chain_repeat_and_predict_without_pytorch(cnn, tmp_path):
    steps = ["prune-neurons", fw.method("prune-weights", keep=0.4), "weight-clustering"]
    small, again = (compressed(cnn, (X, Y), steps, 4, rounds=2) for _ in range(2))
    np.testing.assert_array_equal(small.predict_proba(NEW), again.predict_proba(NEW))
    assert bytes_of(small) < bytes_of(cnn) / 4
    code = "import sys, numpy, fitwright as fw; x = numpy.ones((2, 9, 9), 'u1')"
    code += "; fw.load(sys.argv[1]).predict(x); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, small.save(tmp_path / "small.fw")], check=True)


def test_early_exits_are_exported_at_their_whole_depth(cnn, tmp_path):
    hasty = compressed(cnn, (X, Y), "early-exit", 1, confidence=0)
    assert fw.export(hasty, tmp_path / "whole.onnx").largest_difference < 5e-3


def test_effort_picks_the_speed(cnn):
    def at(model, effort):
        found = fw.predict(model, NEW, options={"effort": effort})
        return np.column_stack([found[f"probability_{label}"] for label in model.classes])

    exits, widths = (compressed(cnn, (X, Y), name, 2) for name in ("early-exit", "slimmable"))
    whole, first, mixed = at(exits, 1), at(exits, 0), at(exits, 0.999)
    np.testing.assert_allclose(whole, cnn.predict_proba(NEW), atol=1e-4)
    assert not np.allclose(first, whole, atol=1e-3)
    np.testing.assert_allclose(mixed, whole, atol=5e-3)
    assert not np.allclose(at(widths, 0.25), at(widths, 0.5), atol=1e-3)
    np.testing.assert_array_equal(at(widths, 0.3), at(widths, 0.5))
    assert bytes_of(widths) < 1.15 * bytes_of(cnn)  # the widths share their weights
    with pytest.raises(fw.FitwrightError, match="has one speed"):
        fw.predict(cnn, NEW, options={"effort": 0.5})


@pytest.fixture(scope="module")
def digits():
    """A trained network, its training rows, and its accuracy on others as a function."""
    x, y = map(torch.tensor, load_digits(return_X_y=True))
    x = x.float() / 16
    torch.manual_seed(0)
    net = nn.Sequential(
        nn.Linear(64, 96), nn.ReLU(), nn.Linear(96, 96), nn.ReLU(), nn.Linear(96, 10)
    )
    optimizer = torch.optim.Adam(net.parameters(), 0.01)
    for _ in range(80):
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(x[:1200]), y[:1200]).backward()
        optimizer.step()
    return (
        net,
        (x[:1200], y[:1200]),
        lambda own: (own(x[1200:]).argmax(1) == y[1200:]).float().mean(),
    )


def test_pruned_weights_stay_zero_and_training_wins_the_accuracy_back(digits):
    net, data, accuracy = digits
    cut, trained = (compressed(net, data, "prune-weights", n, keep=0.06) for n in (0, 20))
    kept = sum(trained[at].weight.count_nonzero() for at in (0, 2, 4)) / sum(
        net[at].weight.numel() for at in (0, 2, 4)
    )
    assert kept == pytest.approx(0.06, abs=0.005)
    assert accuracy(trained) > max(accuracy(cut) + 0.1, 0.85)
    assert net[0].weight.all()


def test_pruned_neurons_are_gone(digits):
    net, data, accuracy = digits
    small = compressed(net, data, "prune-neurons", keep=0.25, rounds=2)
    assert [small[at].out_features for at in (0, 2, 4)] == [24, 24, 10]
    assert accuracy(small) > 0.85


def test_a_rewound_ticket_beats_a_fresh_start(digits):
    net, data, accuracy = digits
    tickets = (
        compressed(net, data, "lottery-ticket", 16, keep=0.05, restart=r)
        for r in ("rewound", "fresh")
    )
    rewound, fresh = map(accuracy, tickets)
    assert rewound > fresh + 0.05


def test_few_values_are_few(digits):
    net, data, accuracy = digits
    binary, shared = (
        compressed(net, data, "binary-weights"),
        compressed(net, data, "weight-clustering", 3, clusters=5),
    )
    assert len(binary[2].weight.abs().unique()) == 1
    assert [len(shared[at].weight.unique()) for at in (0, 2, 4)] == [5, 5, 5]
    assert min(accuracy(binary), accuracy(shared)) > 0.87


def test_a_student_is_not_misled_by_wrong_labels_as_its_twin_is(digits):
    net, (x, y), accuracy = digits
    noisy = x, y.where(torch.arange(len(y)) % 2 == 0, y.roll(1))
    student, twin = (compressed(net, noisy, "low-rank", 20, hard=hard) for hard in (0, 1))
    assert size_of(student) < size_of(net) / 2
    assert accuracy(student) > accuracy(twin) + 0.02


@pytest.mark.parametrize(
    "layer", [nn.Linear(12, 9), nn.Conv2d(8, 12, 3, 2, 1), nn.Conv2d(8, 12, 1)], ids=str
)
def test_factors_of_full_rank_are_the_layer(layer):
    x = torch.linspace(-1, 1, 2 * 8 * 12 * 12).sin().view(2, 8, 12, 12)
    torch.testing.assert_close(factored(layer, 9)(x), layer(x), atol=1e-5, rtol=0)


def test_the_code_is_near_the_entropy():
    symbols = np.random.default_rng(0).choice(4, 200_000, p=[0.5, 0.25, 0.125, 0.125]).astype("u1")
    model = onnx.ModelProto(graph={"initializer": [onnx.numpy_helper.from_array(symbols)]})
    assert 8 * len((graph := Graph.of(model)).deflated) / len(symbols) < 1.9  # the entropy is 1.75
    assert graph.model() == model


def test_a_graph_that_names_another_file_is_refused(cnn, tmp_path):
    small = compressed(cnn, (X, Y), "int8")
    model = small.predictor.engine.graph.model()
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "other.bin")
    engine = replace(small.predictor.engine, graph=Graph.of(model))
    path = replace(small, predictor=replace(small.predictor, engine=engine)).save(tmp_path / "m.fw")
    with pytest.raises(fw.FitwrightError, match="more than a network's arithmetic"):
        fw.load(path).predict(NEW)


@pytest.mark.parametrize("target", TARGETS)
def test_a_table_is_distilled(target, tmp_path):
    table, new = customers(target), customers(target, 200, seed=1)
    model = undiagnosed(
        table, TARGETS[target], method=["mlp", "gradient-boosting"], options={"folds": 3}
    )
    small = fw.load(compressed(model, table, "distill", 10).save(tmp_path / "small.fw"))
    assert "that the fit held out" in small.record.validation
    assert fw.evaluate(small, new).score < 1.25 * fw.evaluate(model, new).score
    assert fw.export(small, tmp_path / "small.onnx").largest_difference < 1e-4


def test_the_original_is_not_flattered_by_its_training_rows():
    model = undiagnosed(measurements(), "y", method=fw.method("knn", k=1))
    for table, is_its_own in ((measurements(), True), (measurements(seed=1), False)):
        small = compressed(model, table, "distill", 1)
        assert ("the fit held out" in small.record.validation) == is_its_own
        assert small.report().frontier[0]["score"] > 1  # the noise alone is as large
        assert small.report().frontier[1]["score"] > 0.9
        assert not small.record.stores_examples


def test_other_images_in_the_same_order_are_not_taken_for_the_fits(cnn):
    assert "held out of" in compressed(cnn, (X[:, ::-1], Y), "int8").record.validation


def test_the_command_keeps_to_its_limits(cnn, here, capsys):
    cnn.save("stripes.fw")
    np.savez("stripes.npz", x=X, y=Y)
    most = bytes_of(cnn) / 3
    command = ["compress", "stripes.fw", "stripes.npz", "--time", "1", "--json", "--set"]
    assert main([*command, f"max_size={most / 1e6}"]) == 0
    (kept,) = (each for each in json.loads(capsys.readouterr().out)["frontier"] if each["is_kept"])
    assert (here / "stripes.small.fw").stat().st_size <= kept["bytes"] <= most
    assert main([*command, "max_size=0.001", "-o", "tiny.fw"]) == 2
    assert "These were measured" in capsys.readouterr().err
    assert not (here / "tiny.fw").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "int8"}, "is for networks"),
        ({"method": "ridge"}, "a method of fit"),
        ({"method": ["int8", "distill"]}, "No method can follow"),
        ({"method": "distill", "options": {"max_size": 1}}, "limits or methods"),
        ({"options": {"keep": 0.5}}, "no option"),
    ],
)
def test_mistakes_are_named(classifier, arguments, message):
    with pytest.raises(fw.FitwrightError, match=message):
        fw.compress(classifier, customers("binary"), **arguments)
