"""The model file."""

import io
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fitwright as fw
from cases import customers, scores
from fitwright.core.files import replacing
from fitwright.core.stored import TYPES
from fitwright.metrics.scores import Score
from fitwright.store import archive
from scenery import fixture_scores
from sentences import fixture_outputs

FIXTURES = Path(__file__).parent / "fixtures"
NEW = customers("binary", rows=10, seed=1)


@pytest.fixture(scope="module")
def saved(classifier, tmp_path_factory):
    return classifier.save(tmp_path_factory.mktemp("store") / "model.fw")


def members_of(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}


def rewritten(path, folder, edit):
    members = members_of(path)
    manifest = json.loads(members["manifest.json"])
    edit(manifest, members)
    members["manifest.json"] = json.dumps(manifest)
    with zipfile.ZipFile(folder / "edited.fw", "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return folder / "edited.fw"


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("format-*/*.fw")), ids=lambda p: p.stem)
def test_files_of_every_format_still_open(path):
    model, expected = fw.load(path), json.loads(path.with_suffix(".json").read_text())
    if "rows" in expected:
        np.testing.assert_allclose(scores(model, expected["rows"]), expected["scores"], rtol=1e-5)
    elif "outputs" in expected:
        assert fixture_outputs(model) == pytest.approx(expected["outputs"], abs=1e-3)
    else:
        np.testing.assert_allclose(fixture_scores(model), expected["scores"], atol=1e-3)
    assert "Recipe" in model.report().to_html()


def test_the_current_fixtures_hold_every_stored_type():
    paths = FIXTURES.glob(f"format-{archive.FORMAT_VERSION}/*.fw")
    manifests = [json.loads(members_of(path)["manifest.json"]) for path in paths]
    assert {entry["type"] for manifest in manifests for entry in manifest["objects"]} == set(TYPES)


def test_a_fresh_process_knows_every_stored_type_and_opens_them_without_torch():
    code = "import sys, fitwright; list(map(fitwright.show, sys.argv[1:]))"
    code += "; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, *FIXTURES.glob("*/*.fw")], check=True)


def test_a_file_holds_only_json_and_plain_arrays_and_no_rows(saved):
    members = members_of(saved)
    manifest = members.pop("manifest.json").decode()
    assert all(
        np.load(io.BytesIO(data), allow_pickle=False).dtype != object for data in members.values()
    )
    table = customers("binary")
    assert not any(f'"{value}"' in manifest for value in [*table.id, *table.note])


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text()
    | arrays(st.sampled_from(["f4", "i8", "?"]), st.tuples(st.integers(0, 4), st.integers(0, 3))),
    lambda inner: st.lists(inner, max_size=3).map(tuple)
    | st.dictionaries(st.sampled_from(["map", "array", "é"]), inner),
)  # fmt: skip


@given(VALUES)
def test_any_value_survives_a_file(value):
    with tempfile.TemporaryDirectory() as folder:
        archive.write(Score(value, 0.0), Path(folder) / "value.fw")
        np.testing.assert_equal(archive.read(Path(folder) / "value.fw").value, value)


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_damage_is_refused_or_harmless(classifier, saved, where, change, cut):
    content = bytearray(saved.read_bytes())
    content[place := int(where * len(content))] ^= change
    damaged = saved.with_name("damaged.fw")
    damaged.write_bytes(content[:place] if cut else content)
    try:
        model = fw.load(damaged)
    except fw.FitwrightError as error:
        assert "damaged.fw" in str(error)
    else:
        np.testing.assert_array_equal(model.predict_proba(NEW), classifier.predict_proba(NEW))


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def put(manifest, members, name, content):
    members[name], manifest["payloads"][name] = content, len(content)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda manifest, _: manifest.update(version=99), "newer format version 99"),
        (lambda manifest, _: manifest["objects"][0].update(type="os.system"), "damaged"),
        (lambda manifest, _: manifest["objects"].pop(), "holds no model"),
        (
            lambda _, members: members.update({"arrays/0.npy": bytes(10**8)}),
            "would unpack to 100 MB",
        ),
        (lambda _, members: members.update({"arrays/0.npy": bytes(10**6)}), "not the stated"),
        (lambda *both: put(*both, "arrays/0.npy", npy(np.array([{}]))), "allow_pickle"),
        (lambda *both: put(*both, "arrays/0.npy", npy(np.zeros((3, 77)))), "damaged"),
    ],
)
def test_untrustworthy_files_are_refused(saved, tmp_path, edit, message):
    with pytest.raises(fw.FitwrightError, match=message):
        fw.load(rewritten(saved, tmp_path, edit))


def test_a_very_compressible_model_is_not_taken_for_a_bomb(tmp_path):
    archive.write(Score(np.zeros(5_000_000), 0.0), tmp_path / "zeros.fw")
    assert len(archive.read(tmp_path / "zeros.fw").value) == 5_000_000


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "model.fw").write_text("old")
    with pytest.raises(fw.FitwrightError, match="No space left"), replacing(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("model.fw", "old")]
