"""Small seeded images, sounds, boxes and checkpoints."""

import io
import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

torch.set_num_threads(1)  # the tests run in a process for each core
CLASSES = ("across", "down", "plain")
_CHECKPOINTS = TemporaryDirectory()


def stripes(count=90, seed=0, side=16):
    """Noisy colour images with a bright row, a bright column or neither; and their classes."""
    random = np.random.default_rng(seed)
    x, y = random.integers(20, 120, (count, side, side, 3), np.uint8), np.arange(count) % 3
    for image, kind, at in zip(x, y, random.integers(5, side - 7, size=count), strict=True):
        if kind < 2:
            image.swapaxes(0, kind)[at : at + 3, :, kind] += 130
    return x, np.array(CLASSES)[y]


def write_classes(folder, x, y, ending="png"):
    for place, (image, label) in enumerate(zip(x, y, strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / label / f"{place:03}.{ending}")
    return folder


def tone(hertz, seconds=0.3, rate=8000, seed=0):
    random, times = np.random.default_rng(seed), np.arange(int(seconds * rate)) / rate
    return 0.3 * np.sin(2 * np.pi * hertz * times) + random.normal(0, 0.003, len(times))


def write_tones(folder, count=36):
    random = np.random.default_rng(0)
    for place in range(count):
        label, hertz = ("low", 400) if place % 2 else ("high", 1600)
        (folder / label).mkdir(parents=True, exist_ok=True)
        sound = tone(hertz * random.uniform(0.9, 1.1), random.uniform(0.2, 0.3), seed=place)
        soundfile.write(folder / label / f"{place:03}.wav", sound, 8000)
    return folder


def scenes(count=24, seed=0):
    """Images of 64 by 48 with a red and a green block; and each one's labels with their corners."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        image, objects = random.integers(0, 20, (48, 64, 3), np.uint8), []
        for half, channel in enumerate(random.permutation(2)):
            left = 32 * half + random.integers(10)
            top = random.integers(24)
            side = random.integers(16, 22)
            image[top : top + side, left : left + side, channel] = 220
            objects.append(
                (
                    ("red", "green")[channel],
                    [int(at) for at in (left, top, left + side, top + side)],
                )
            )
        yield Image.fromarray(image), objects


def write_voc(folder, count=24, seed=0):
    for name in ("JPEGImages", "Annotations"):
        (folder / name).mkdir(parents=True)
    for place, (image, objects) in enumerate(scenes(count, seed)):
        image.save(folder / "JPEGImages" / f"{place}.png")
        box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
        tags = "".join(
            f"<object><name>{n}</name><bndbox>{box.format(*c)}</bndbox></object>"
            for n, c in objects
        )
        size = "<size><width>64</width><height>48</height></size>"
        (folder / "Annotations" / f"{place}.xml").write_text(
            f"<annotation>{size}{tags}</annotation>"
        )
    return folder


def write_coco(folder, count=24, seed=0):
    (folder / "images").mkdir(parents=True)
    content = {
        "images": [],
        "annotations": [],
        "categories": [{"id": 7, "name": "red"}, {"id": 9, "name": "green"}],
    }
    for place, (image, objects) in enumerate(scenes(count, seed)):
        image.save(folder / "images" / f"{place}.png")
        content["images"].append(
            {"id": place, "file_name": f"{place}.png", "width": 64, "height": 48}
        )
        for name, (left, top, right, bottom) in objects:
            box = [left, top, right - left, bottom - top]
            content["annotations"].append(
                {"image_id": place, "category_id": 7 + 2 * (name == "green"), "bbox": box}
            )
    (folder / "boxes.json").write_text(json.dumps(content))
    return folder


@cache
def checkpoint(kind):
    """The folder of a tiny network with random weights, as timm or transformers would save one."""
    (folder := Path(_CHECKPOINTS.name) / kind).mkdir()
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        (_timm if kind in ("resnet", "vit") else _transformers)(kind, folder)
    return str(folder)


def _timm(kind, folder):
    arguments = {"channels": [8, 16, 16, 16], "stem_width": 8, "zero_init_last": False}
    if kind == "vit":
        arguments = {"img_size": 32, "patch_size": 8, "depth": 3, "embed_dim": 16}
    model = timm.create_model(f"test_{kind}", num_classes=0, **arguments)
    trained = {"input_size": [3, 32, 32], "mean": [0.3] * 3, "std": [0.25] * 3, "num_classes": 0}
    config = {"architecture": f"test_{kind}", "model_args": arguments, "pretrained_cfg": trained}
    (folder / "config.json").write_text(json.dumps(config))
    save_file(model.state_dict(), folder / "model.safetensors")


def _transformers(kind, folder):
    import transformers

    if kind == "whisper":
        sizes = {
            f"{side}_{name}": 2
            for side in ("encoder", "decoder")
            for name in ("layers", "attention_heads", "ffn_dim")
        }
        tokens = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "decoder_start")}
        config = transformers.WhisperConfig(vocab_size=4, d_model=16, **sizes, **tokens)
        transformers.WhisperFeatureExtractor().save_pretrained(folder)
    else:
        sizes = {
            "hidden_size": 16,
            "intermediate_size": 16,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
        }
        config = transformers.ViTConfig(image_size=32, patch_size=8, **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(folder)


def quick(name, **options):
    """Settings under which a method learns the stripes or the tones in a moment."""
    if name in ("probe", "fine-tune", "layer-transfer"):
        own = {"backbone": checkpoint("vit"), "size": 32} | (
            {} if name == "probe" else {"steps": 10}
        )
    else:
        own = {
            "width": 16 if name in ("vit", "mlp-mixer") else 8,
            "depth": 1,
            "steps": 40,
            "warmup": 2,
        }
        own |= {"learning_rate": 0.01, "batch_size": 16, "augment": "none"}
    return {"diagnose": False, "precision": "full"} | own | options


def fixture_scores(model):
    """What a stored network gives for an input that no random generator has a part in."""
    image = (np.arange(48 * 64 * 3).reshape(48, 64, 3) ** 2 // 500 % 256).astype(np.uint8)
    if model.task == "locate":
        return model.predict(image)["probability"].to_numpy()[:3]
    if model.schema.medium.kind == "image":
        return model.predict_proba(image)
    soundfile.write(
        file := io.BytesIO(), np.sin(np.arange(2000) ** 2 / 3000) / 3, 8000, format="WAV"
    )
    return model.predict_proba(file.getvalue())
