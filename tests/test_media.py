"""Finding and decoding images, recordings and boxes."""

import io
import json
import os
import zipfile

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

import fitwright as fw
from fitwright.data.media import images, likeness, trees
from fitwright.data.media.decoded import decode, form_for
from fitwright.data.media.finding import parts_of
from fitwright.data.media.images import Frame
from fitwright.data.media.scenes import read_scenes
from fitwright.data.media.shelves import Stack
from fitwright.data.media.sounds import Window
from fitwright.data.source import ReadOptions
from scenery import stripes, tone, write_coco, write_voc

PIXELS = arrays(np.uint8, st.tuples(st.integers(5, 12), st.integers(5, 12), st.just(3)))


def saved(image, format="PNG", **settings):
    image.save(file := io.BytesIO(), format, **settings)
    return file.getvalue()


def recorded(sound, rate, format="WAV", subtype=None):
    soundfile.write(file := io.BytesIO(), sound, rate, subtype, format=format)
    return file.getvalue()


def decoded(form, *items):
    return decode(form, Stack(items), range(1, len(items) + 1))


def pixels_of(item, like):
    return decoded(Frame(*like.shape), item).windows(np.arange(1))[0].astype(int)


def layout(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"")
    return {
        part: dict(zip(found.keys, found.labels or [None] * len(found.keys), strict=True))
        for part, found in parts_of(folder, ReadOptions()).items()
    }


@given(PIXELS, st.sampled_from(["PNG", "BMP", "TIFF", "PPM"]), st.sampled_from(["RGB", "RGBA"]))
def test_lossless_files_give_their_pixels(pixels, format, mode):
    image = Image.fromarray(pixels).convert(mode if format in ("PNG", "TIFF") else "RGB")
    np.testing.assert_array_equal(pixels_of(saved(image, format), pixels), pixels)


@given(PIXELS, st.integers(1, 8), st.sampled_from(["PNG", "TIFF"]))
def test_orientation_tags_are_obeyed(pixels, tag, format):
    turns = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # Pillow's transposition that the tag undoes
    image, exif = Image.fromarray(pixels), Image.Exif()
    exif[0x0112] = tag
    item = saved(image.transpose(turns[tag]) if tag > 1 else image, format, exif=exif)
    np.testing.assert_array_equal(pixels_of(item, pixels), pixels)
    assert decoded(Frame(4, 4, 3), item).sizes.tolist() == [list(image.size)]


@given(PIXELS)
def test_every_spelling_of_values_gives_the_same_image(pixels):
    pixels[0, 0], grey = 255, pixels[..., :1]
    deep = saved(Image.fromarray(grey[..., 0].astype(np.uint16) * 257))
    np.testing.assert_array_equal(pixels_of(deep, grey), grey)
    cmyk = saved(Image.fromarray(pixels).convert("CMYK"), "TIFF")
    for item in (
        cmyk,
        pixels / 255,
        pixels.astype(float),
        pixels.astype(int),
        pixels.transpose(2, 0, 1),
    ):
        np.testing.assert_array_equal(pixels_of(item, pixels), pixels)


def test_transparency_is_white():
    assert (pixels_of(saved(Image.new("RGBA", (5, 5))), np.zeros((5, 5, 3))) == 255).all()


@pytest.mark.parametrize(("dtype", "most"), [("u2", 4095), ("u1", 1), ("f4", 3.5)])
def test_a_rare_scale_is_stretched_to_bytes(dtype, most):
    ramp = np.linspace(0, most, 36).reshape(6, 6).astype(dtype)
    frame = form_for("image", Stack([ramp]), [1], 64, "data")
    assert np.ptp(decoded(frame, ramp).windows(np.arange(1))) == 255
    assert "its values run from" in decoded(frame, ramp.astype(float) * 100).problems[0]


@given(st.binary(max_size=60), st.floats(0, 0.8), st.sampled_from(["PNG", "JPEG", "GIF", "WAV"]))
def test_damage_never_raises(junk, share, format):
    is_sound = format == "WAV"
    whole = (
        recorded(tone(440), 8000) if is_sound else saved(Image.fromarray(stripes(1)[0][0]), format)
    )
    media = decoded(
        Window(8000, 2000) if is_sound else Frame(8, 8, 3),
        whole[: int(share * len(whole))] + junk,
        whole,
    )
    assert media.is_readable[1]
    assert media.is_readable[0] == (media.problems[0] is None)


def test_an_oversized_image_is_refused_unread(monkeypatch):
    monkeypatch.setattr(images, "MOST_PIXELS", 99)
    assert "over the limit" in decoded(Frame(4, 4, 3), saved(Image.new("L", (10, 10)))).problems[0]


@pytest.mark.parametrize(
    ("rate", "channels", "format", "subtype"),
    [
        (44_100, 2, "WAV", "PCM_24"),
        (16_000, 1, "FLAC", None),
        (22_050, 2, "MP3", None),
        (8000, 1, "WAV", "FLOAT"),
    ],
)
def test_any_rate_and_format_gives_the_same_sound(rate, channels, format, subtype):
    item = recorded(np.tile(tone(1000, 0.5, rate)[:, None], channels), rate, format, subtype)
    (window,) = decoded(Window(8000, 8000), item).windows(np.arange(1))
    assert np.abs(np.fft.rfft(window)).argmax() == 1000
    assert np.square(window).sum() == pytest.approx(4000 * 0.3**2 / 2, rel=0.1)


def test_a_long_recording_keeps_its_windows_that_are_not_quiet():
    sound = np.concatenate([tone(500, 1), 0.01 * tone(500, 2), tone(900, 1)])
    assert decoded(Window(8000, 8000), recorded(sound, 8000)).counts.tolist() == [2]


def test_copies_are_found_after_resizing_and_saving_again():
    x = np.kron(
        np.random.default_rng(0).integers(0, 255, (40, 4, 4, 3)), np.ones((1, 16, 16, 1))
    ).astype("u1")
    again = saved(Image.fromarray(x[3]).resize((96, 96), Image.NEAREST), "JPEG", quality=85)
    keys = likeness.copies(decoded(Frame(64, 64, 3), *x, again).sketches)
    assert keys[3] == keys[40]
    assert len(set(keys)) == 40


def test_stray_files_and_wrapping_folders_are_passed_over(tmp_path):
    stray = (
        ".DS_Store",
        "all/cat/._a.jpg",
        "all/cat/Thumbs.db",
        "__MACOSX/b.jpg",
        "all/README",
        "all/dog/notes.txt",
    )
    found = layout(
        tmp_path,
        "all/cat/a.JPG",
        "all/cat/young/b.png",
        "all/dog/no ending",
        "all/dog/c.jpg",
        *stray,
    )
    assert list(found["train"].values()) == ["cat", "cat", "dog", "dog"]


def test_parts_are_told_from_classes(tmp_path):
    assert layout(tmp_path / "a", "train/1.jpg", "car/2.jpg") == {
        "train": {"car/2.jpg": "car", "train/1.jpg": "train"}
    }
    assert layout(
        tmp_path / "b", "Training/x/1.jpg", "Training/y/2.jpg", "val/x/3.jpg", "test/new/4.jpg"
    ) == {
        "train": {"Training/x/1.jpg": "x", "Training/y/2.jpg": "y"},
        "valid": {"val/x/3.jpg": "x"},
        "test": {"test/new/4.jpg": None},
    }
    beside = layout(
        tmp_path / "d",
        "pets/cover.png",
        "pets/train/x/1.jpg",
        "pets/train/y/2.jpg",
        "pets/new/3.jpg",
    )
    assert beside == {"train": {"pets/train/x/1.jpg": "x", "pets/train/y/2.jpg": "y"}}
    within = layout(tmp_path / "e", "x/train/1.jpg", "y/train/2.jpg", "y/test/3.jpg")
    assert within == {
        "train": {"x/train/1.jpg": "x", "y/train/2.jpg": "y"},
        "test": {"y/test/3.jpg": "y"},
    }
    with pytest.raises(fw.FitwrightError, match="Cannot tell which"):
        layout(tmp_path / "c", "train/x/1.jpg", "test/x/2.jpg", "test2/x/3.jpg")


@given(st.text(st.characters(codec="utf-8", exclude_characters="/\\\0"), min_size=1, max_size=8))
def test_any_name_in_a_zip_is_listed(tmp_path_factory, name):
    with zipfile.ZipFile(path := tmp_path_factory.mktemp("zip") / "a.zip", "w") as file:
        file.writestr(f"cat/a{name}.png", b"content")
    ((_, opener),) = trees.files_of(path).items()
    assert opener().read() == b"content"


def test_a_name_that_is_no_text_and_a_link_that_loops(tmp_path):
    (tmp_path / "cat").mkdir()
    (tmp_path / "cat" / os.fsdecode(b"caf\xe9.png")).write_bytes(b"content")
    (tmp_path / "cat" / "again").symlink_to(tmp_path)
    assert list(trees.files_of(tmp_path)) == ["cat/caf\\xe9.png"]


def test_an_archive_that_would_unpack_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(trees, "ARCHIVE_ALLOWANCE", 0)
    np.savez_compressed(tmp_path / "zeros.npz", x=np.zeros((900, 32, 32)))
    with pytest.raises(fw.FitwrightError, match="over the limit of 200 times"):
        fw.fit(tmp_path / "zeros.npz")


def test_arrays_in_an_npz_are_known_by_name(tmp_path):
    x, y = stripes(6)[0], np.eye(3)[[2, 0, 1] * 2]
    np.savez(
        tmp_path / "a.npz",
        train_images=x,
        train_labels=y,
        X_test=x.transpose(0, 3, 1, 2),
        label_names=[1],
    )
    parts = parts_of(tmp_path / "a.npz", ReadOptions())
    assert parts["train"].labels.tolist() == [2, 0, 1] * 2
    np.testing.assert_array_equal(parts["test"].shelf.items, x)


def test_an_image_that_two_files_annotate_is_held_out(tmp_path):
    content = json.loads((write_coco(tmp_path, 6) / "boxes.json").read_text())
    (tmp_path / "test.json").write_text(json.dumps(content | {"images": content["images"][:2]}))
    parts = parts_of(tmp_path, ReadOptions())
    assert {part: len(each.keys) for part, each in parts.items()} == {"train": 4, "test": 2}


def test_voc_and_coco_give_the_same_boxes(tmp_path):
    def boxes(path):
        (part,) = parts_of(path, ReadOptions(), "locate").values()
        found = read_scenes(part, np.argsort(part.keys), Frame(24, 32, 3), ["green", "red"])
        return [(each.corners.tolist(), each.labels.tolist()) for each in found.boxes]

    voc, coco = write_voc(tmp_path / "voc", 4), write_coco(tmp_path / "coco", 4)
    assert boxes(voc) == boxes(coco) == boxes(coco / "boxes.json")
    Image.new("RGB", (48, 64)).save(voc / "JPEGImages" / "0.png")  # turned since it was annotated
    assert boxes(voc) == boxes(coco)[1:]
    (voc / "Annotations" / "1.xml").write_text("<annotation><object>")
    with pytest.raises(fw.FitwrightError, match=r"Annotations/1\.xml"):
        boxes(voc)
