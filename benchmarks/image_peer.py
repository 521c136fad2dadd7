"""One peer on one set of images: LIBRARY BACKBONE SIZE EPOCHS TRAIN TEST. Prints JSON.

The clock runs from before the imports until the model is on disk. Both peers get bfloat16 and
channels-last tensors where Fitwright would use them, though neither does so unasked on a CPU.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

STARTED = time.monotonic()

import numpy as np  # noqa: E402
import timm  # noqa: E402
import torch  # noqa: E402
from PIL import Image  # noqa: E402
from torch.nn import functional  # noqa: E402

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
HAS_BFLOAT = DEVICE == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16", False)
BATCH_SIZES = {True: 16, False: 64}  # by whether the images are few


def examples(path):
    """Pairs of a file or an array, and a label."""
    if path.is_dir():
        return [(file, file.parent.name) for file in sorted(path.glob("*/*"))]
    arrays = np.load(path)
    return list(zip(arrays["x"], arrays["y"].tolist(), strict=True))


def mixed_precision():
    return torch.autocast(DEVICE, torch.bfloat16, HAS_BFLOAT)


def with_fastai(backbone, size, epochs, train):
    from fastai.vision import all as vision

    class Quick(vision.Callback):
        def before_batch(self):
            self.learn.xb = (self.x.contiguous(memory_format=torch.channels_last),)
            self.context = mixed_precision()
            self.context.__enter__()

        def after_pred(self):
            self.context.__exit__(None, None, None)
            self.learn.pred = self.pred.float()

    block = vision.DataBlock(
        (vision.ImageBlock, vision.CategoryBlock),
        get_x=vision.ItemGetter(0),
        get_y=vision.ItemGetter(1),
        splitter=vision.RandomSplitter(0.05, seed=0),
        item_tfms=vision.Resize(size),
    )
    loaders = block.dataloaders(train, bs=BATCH_SIZES[len(train) < 1000])
    learner = vision.vision_learner(loaders, backbone, cbs=Quick())
    learner.model.to(memory_format=torch.channels_last)
    with learner.no_bar(), learner.no_logging():
        learner.fine_tune(epochs)

    def predict(test):
        with learner.no_bar():
            return loaders.vocab[learner.get_preds(dl=loaders.test_dl(test))[0].argmax(1).tolist()]

    return learner.model, predict


def with_a_plain_loop(backbone, size, epochs, train):
    def decoded(pairs):
        images = (Image.open(x) if isinstance(x, Path) else Image.fromarray(x) for x, _ in pairs)
        return torch.from_numpy(
            np.stack([image.convert("RGB").resize((size, size)) for image in images])
        )

    def scores(pixels):
        with mixed_precision():
            return net((pixels.to(DEVICE).permute(0, 3, 1, 2) / 255 - 0.45) / 0.226)

    classes, labels = np.unique([label for _, label in train], return_inverse=True)
    x, y, batch_size = decoded(train), torch.from_numpy(labels), BATCH_SIZES[len(train) < 1000]
    net = timm.create_model(backbone, pretrained=True, num_classes=len(classes))
    optimizer = torch.optim.AdamW(
        net.to(DEVICE, memory_format=torch.channels_last).parameters(), fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, epochs * (len(x) // batch_size))
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(batch_size)[: len(x) // batch_size]:
            optimizer.zero_grad()
            functional.cross_entropy(scores(x[rows]), y[rows].to(DEVICE)).backward()
            optimizer.step()
            schedule.step()

    def predict(test):
        net.eval()
        with torch.no_grad():
            return classes[
                torch.cat([scores(part).argmax(1) for part in decoded(test).split(256)]).cpu()
            ]

    return net, predict


if __name__ == "__main__":
    library, backbone, size, epochs, train, test = sys.argv[1:]
    torch.manual_seed(0)
    teach = with_fastai if library == "fastai" else with_a_plain_loop
    model, predict = teach(backbone, int(size), int(epochs), examples(Path(train)))
    with tempfile.TemporaryFile() as file:
        torch.save(model.state_dict(), file)
    seconds, test = time.monotonic() - STARTED, examples(Path(test))
    right = [guess == label for guess, (_, label) in zip(predict(test), test, strict=True)]
    print(json.dumps({"seconds": seconds, "accuracy": float(np.mean(right))}))
