"""Fitting images and recordings: the contract of each method, and what the user sees."""

import copy
import io
import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from PIL import Image

import fitwright as fw
from fitwright.cli import main
from fitwright.learners import backbones
from scenery import checkpoint, quick, stripes, tone, write_classes, write_tones

NAMES = [
    entry["name"] for entry in fw.methods() if entry["verb"] == "fit" and "audio" in entry["takes"]
]
(X, Y), (NEW, ANSWERS) = stripes(), stripes(30, seed=1)


def fitted(name="cnn", data=(X, Y), **options):
    return fw.fit(data, method=name, options=quick(name, **options))


def weights_of(model):
    return np.concatenate(
        [each.ravel() for each in model.predictor.weights.values() if each.ndim in (2, 4)]
    )


@pytest.fixture(scope="module")
def model():
    return fitted()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in NAMES),
        ("fine-tune", "resnet"),
        ("layer-transfer", "transformers-vit"),
    ],
    ids=str,
)
def test_contract(name, options, tmp_path):
    before, random = X.copy(), torch.get_rng_state()
    model = fitted(name, **({"backbone": checkpoint(options)} if options else {}))
    predicted = model.predict_proba(NEW)

    np.testing.assert_array_equal(X, before)
    assert torch.get_rng_state().equal(random)
    assert (model.predict(NEW) == ANSWERS).mean() >= 0.7
    np.testing.assert_allclose(predicted.sum(axis=1), 1)
    np.testing.assert_allclose(
        [model.predict_proba(one)[0] for one in NEW[:4]], predicted[:4], atol=1e-4
    )

    loaded = fw.load(model.save(tmp_path / "model.fw"))
    np.testing.assert_array_equal(loaded.predict_proba(NEW), predicted)
    np.testing.assert_array_equal(copy.deepcopy(model).predict_proba(NEW), predicted)
    assert loaded.report().to_json() == model.report().to_json()

    again = fw.fit((X, Y), method=loaded.recipe, options={"diagnose": False, "precision": "full"})
    np.testing.assert_array_equal(again.predict_proba(NEW), predicted)


@pytest.mark.parametrize(
    ("name", "backbone"), [("cnn", None), ("probe", "whisper"), ("fine-tune", "resnet")]
)
def test_recordings_of_any_rate_and_length(name, backbone, tmp_path):
    options = {"backbone": checkpoint(backbone)} if backbone else {}
    model = fw.load(
        fitted(name, write_tones(tmp_path / "tones"), **options).save(tmp_path / "model.fw")
    )
    soundfile.write(tmp_path / "long.flac", tone(400, 3, 44_100), 44_100)
    soundfile.write(tmp_path / "short.mp3", tone(1600, 0.25, 22_050), 22_050)
    assert model.predict([tmp_path / "long.flac", tmp_path / "short.mp3"]).tolist() == [
        "low",
        "high",
    ]


LAYERS = {
    "activation": ["sigmoid", "leaky-relu", "prelu", "elu", "gelu", "maxout"],
    "optimizer": ["sgd", "momentum", "adagrad", "rmsprop", "adam"],
    "decay": ["cosine", "step", "none"],
    "loss": ["squared", "absolute", "huber", "hinge"],
    "augment": ["shift", "zoom", "flip", "tone", "noise", "erase"],
    "warmup": [0], "batch_norm": [False], "dropout": [0.5], "clip": [0.01], "batch_size": [8],
    "depth": [2], "width": [4], "kernel": [4], "stride": [2], "padding": ["valid"], "stages": [1],
    "pooling": ["average"], "size": [12], "smoothing": [0.3], "accumulate": [2],
    "shortcuts": [False],
}  # fmt: skip


@pytest.mark.parametrize(
    ("name", "choices"),
    [("resnet", LAYERS), ("vit", {"heads": [2], "positions": ["learned", "none"], "patch": [2]})],
)
def test_every_option_changes_the_model(name, choices):
    settings = [{}, *({option: value} for option, values in choices.items() for value in values)]
    found = (fitted(name, (X[:36], Y[:36]), steps=4, **each).predictor.net for each in settings)
    image, side = torch.rand(1, 3, 16, 16), torch.zeros(1, 0)
    assert len({tuple(net(image, side)[0].tolist()) for net in found}) == len(settings)


def test_penalties_shrink_the_weights(model):
    usual = np.abs(weights_of(model))
    assert np.abs(weights_of(fitted(weight_decay=5, patience=0))).mean() < usual.mean() / 2
    assert np.median(np.abs(weights_of(fitted(l1=0.01, patience=0)))) < np.median(usual) / 10


def test_early_stopping_keeps_the_best_look():
    noise = np.random.default_rng(0).permutation(Y)
    network = fitted(data=(X, noise), steps=400, patience=2, calibrate=False).record.network
    assert network.curve[-3][0] == network.kept_epoch
    assert network.curve[-3][2] == pytest.approx(min(loss for *_, loss in network.curve), rel=1e-3)


def test_frozen_layers_keep_their_weights():
    probe, tuned = fitted("probe").predictor.weights, fitted("layer-transfer", frozen="1-3")
    moved = [
        name for name, array in tuned.predictor.weights.items() if (array != probe[name]).any()
    ]
    for place, layer in enumerate(tuned.record.network.layers, 1):
        assert layer.is_trained == (place > 3) == any(f"{layer.name}." in name for name in moved)
    with pytest.raises(fw.FitwrightError, match="Cannot freeze the layers '99'"):
        fitted("layer-transfer", frozen="99")


def test_unasked_it_takes_a_pretrained_net_or_else_starts_from_scratch(monkeypatch):
    offline = fw.fit((X, Y), time=2, options={"diagnose": False})
    assert offline.recipe.steps[0].method == "cnn"
    assert "No pretrained network" in offline.record.notes[0]
    monkeypatch.setattr(backbones, "for_images", lambda *_: checkpoint("vit"))
    assert "probe" in [entry.method for entry in fw.fit((X, Y), time=2).leaderboard]
    with pytest.raises(fw.FitwrightError, match="could not be fetched"):
        fw.fit((X, Y), options={"backbone": "nobody/nothing"})


def test_a_zip_with_parts_from_the_command_line(here, capsys):
    for part, seed in (("train", 0), ("val", 1), ("test", 2)):
        write_classes(here / "photos" / part, *stripes(60 if part == "train" else 21, seed))
    (here / "photos" / "train" / "down" / "<b>torn.png").write_bytes(b"\x89PNG")
    shutil.make_archive("photos", "zip", here, "photos")
    settings = [f"--set={name}={value}" for name, value in quick("cnn", diagnose=True).items()]
    assert main(["fit", "photos.zip", "--method", "cnn", "--time", "5", "--json", *settings]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["rows"], report["test"]["rows"], report["validation"]) == (
        60,
        21,
        "21 rows of photos.zip/photos/val",
    )
    assert "<b>torn.png" in " ".join(report["notes"])
    assert "<b>torn" not in (here / "photos.html").read_text()
    assert fw.evaluate("photos.fw", "photos.zip").score == pytest.approx(
        report["test"]["score"], rel=1e-3
    )

    assert main(["predict", "photos.fw", "photos/train", "-o", "scored.csv"]) == 0
    scored = pd.read_csv("scored.csv")
    assert len(scored) == 61
    assert (
        scored.prediction.isna().tolist()
        == scored.problem.notna().tolist()
        == scored.file.str.contains("torn").tolist()
    )


def test_one_image_in_any_form(model, tmp_path):
    (image := Image.fromarray(NEW[1])).save(path := tmp_path / "one.png")
    forms = (
        path,
        [str(path)],
        image,
        [image],
        path.read_bytes(),
        NEW[1] / 255,
        torch.tensor(NEW[1:2]).permute(0, 3, 1, 2),
    )
    for form in forms:
        np.testing.assert_array_equal(model.predict_proba(form), model.predict_proba(NEW[1]))
    assert model.predict([path, tmp_path / "gone.png"]).tolist() == ["down", None]
    assert model.predict([path, image, path.read_bytes()]).tolist() == ["down"] * 3
    with pytest.raises(fw.FitwrightError, match="its values run from -"):
        model.predict(NEW / 64 - 2)


def test_mistakes_are_pictured_in_the_report_and_not_in_the_file(tmp_path):
    wrong = np.where(np.arange(len(Y)) == 4, "plain", Y)
    model = fitted("probe", write_classes(tmp_path / "photos", X, wrong))
    assert model.gallery.photos[0].name == "plain/004.png"
    assert Image.open(io.BytesIO(model.gallery.photos[0].jpeg)).size == (16, 16)
    assert "data:image/jpeg" in model.report().to_html()
    assert "data:image/jpeg" not in fw.show(path := model.save(tmp_path / "model.fw")).to_html()
    assert b"004.png" not in zipfile.ZipFile(path).read("manifest.json")


@pytest.mark.parametrize("name", ["probe", "cnn"])
def test_a_table_that_names_images_beside_other_columns(name, tmp_path):
    files = sorted(write_classes(tmp_path / "images", X, Y).glob("*/*"), key=lambda path: path.name)
    table = pd.DataFrame(
        {
            "photo": [str(path.relative_to(tmp_path)) for path in files],
            "rooms": np.arange(90) // 3 % 5,
        }
    )
    table["price"] = 1000 + 100 * (Y == "down") + 30 * table.rooms
    table.assign(cents=100 * table.price).to_csv(tmp_path / "homes.csv", index=False)
    model = fw.fit(
        tmp_path / "homes.csv",
        "price",
        options=quick(name, **{"steps": 150} if name == "cnn" else {}),
        method=name,
    )
    assert {c.name: c.kind for c in model.record.columns} == {
        "photo": "image",
        "rooms": "number",
        "cents": "leak",
    }
    assert model.record.assessment.metrics["r2"] > 0.8  # either column alone explains about half
    assert np.isnan(model.predict({"photo": "gone.png", "rooms": 1})).all()


def test_copies_of_an_image_stay_in_one_fold():
    folds = fitted("probe", (np.concatenate([X, X]), np.tile(Y, 2))).out_of_fold["fold"].to_numpy()
    np.testing.assert_array_equal(folds[:90], folds[90:])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": X}, "has no labels"),
        ({"method": "ridge"}, "can only learn from a table"),
        (
            {"data": {"a": range(9), "y": range(9)}, "target": "y", "method": "cnn"},
            "has no such column",
        ),
        (
            {"method": "cnn", "options": {"kernel": 15, "padding": "valid", "stages": 3}},
            "make no cnn",
        ),
        ({"method": "cnn", "options": {"device": "tpu"}}, "no device 'tpu'"),
        ({"options": {"epochs": 3}}, "Name one with --method"),
        ({"task": "locate"}, "has no boxes"),
    ],
)
def test_mistakes_get_a_way_out(arguments, message):
    with pytest.raises(fw.FitwrightError, match=message):
        fw.fit(**{"data": (X, Y)} | arguments)


def test_a_model_refuses_another_kind_of_data(model, classifier, tmp_path):
    with pytest.raises(fw.FitwrightError, match="takes images"):
        model.predict(write_tones(tmp_path, 2))
    with pytest.raises(fw.FitwrightError, match="takes a table"):
        classifier.predict(X)


def test_a_file_cannot_name_code_to_build():
    from fitwright.nets.pretrained import rebuilt

    with pytest.raises(KeyError):
        rebuilt(
            json.dumps({"library": "timm", "architecture": "hf-hub:some/thing", "arguments": {}})
        )


def test_without_the_extra_tables_work_and_images_say_what_to_install(tmp_path):
    np.savez(tmp_path / "stripes.npz", x=X, y=Y)
    script = """
import sys
sys.modules["torch"] = None
from fitwright.cli import main
assert main(["methods", "vit"]) == 0
sys.exit(main(["fit", "stripes.npz"]))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert 'pip install ".[nets]"' in done.stderr
