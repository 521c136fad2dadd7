"""Detectors, their proposals and their score."""

import numpy as np
import pytest
from PIL import Image

import fitwright as fw
from fitwright.data.media.collection import Boxes
from fitwright.metrics.detection import Found, Matches, overlaps
from fitwright.nets.proposals import selective_search
from scenery import checkpoint, scenes, write_voc

CORNERS = ["left", "top", "right", "bottom"]


@pytest.mark.parametrize("name", [m["name"] for m in fw.methods() if m["tasks"] == ["locate"]])
def test_contract(name, tmp_path):
    options = {
        "backbone": checkpoint("resnet"),
        "steps": 70,
        "warmup": 3,
        "batch_size": 2,
        "learning_rate": 0.004,
    }
    data = write_voc(tmp_path / "train", 16)
    model = fw.fit(data, method=name, options=options | {"precision": "full"})
    assert fw.evaluate(model, write_voc(tmp_path / "new", 6, seed=1)).score > 0.7
    assert "<rect" in model.report().to_html()

    ((image, objects),) = scenes(1, seed=2)
    images = [image.resize((128, 96), Image.NEAREST), b"torn"]
    found = model.predict(images, threshold=0.2).to_pandas()
    surest = found.iloc[0]
    truth = 2 * np.array([dict(objects)[surest.prediction]], float)
    assert overlaps(surest[CORNERS].to_numpy(float)[None], truth) > 0.5  # in the image's own pixels
    assert found[found.item == 2].problem.notna().tolist() == [True]

    loaded = fw.load(model.save(tmp_path / "model.fw"))
    assert fw.predict(loaded, images).equals(model.predict(images))
    if name == "fast-rcnn":
        again = fw.fit(data, method=loaded.recipe, options={"precision": "full"})
        assert again.predict(images).equals(model.predict(images))


def test_selective_search_proposes_every_block():
    for image, objects in scenes(5):
        truth = np.array([corners for _, corners in objects], float)
        assert (overlaps(truth, selective_search(np.asarray(image))).max(axis=1) > 0.7).all()


def test_average_precision_by_hand():
    a, b, c, far = ([at, 0, at + 10, 10] for at in (0, 20, 40, 90))
    truth = Boxes(np.array([a, b, c], float), np.zeros(3, int), np.array([False, False, True]))
    # A hit, a box on the ignored object, a second box on the first, a false alarm, and a hit.
    found = Found(np.array([a, c, a, far, b], float), np.zeros(5, int), np.linspace(0.9, 0.5, 5))
    matches = Matches.of([found], [truth], 2, 0.5)
    np.testing.assert_allclose(matches.precisions(), [(1 + 2 / 4) / 2, np.nan])
    assert matches.mean() == 0.75
