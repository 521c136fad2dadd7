"""One epoch of DistilBERT under transformers' Trainer: TRAIN TEST. Prints JSON.

The clock runs from before the imports until the model is on disk. It gets bfloat16 where Fitwright
would use it, and batches that are grouped by length and padded no further than they need.
"""

import json
import sys
import tempfile
import time

STARTED = time.monotonic()

import pandas as pd  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402

NAME = "distilbert/distilbert-base-uncased"
HAS_GPU = torch.cuda.is_available()

train, test = map(pd.read_parquet, sys.argv[1:])
labels, tokenizer = sorted(set(train.label)), transformers.AutoTokenizer.from_pretrained(NAME)


def examples(table):
    pairs = zip(tokenizer(list(table.text), truncation=True)["input_ids"], table.label, strict=True)
    return [{"input_ids": ids, "label": labels.index(label)} for ids, label in pairs]


transformers.set_seed(0)
with tempfile.TemporaryDirectory() as folder:
    settings = transformers.TrainingArguments(
        folder,
        num_train_epochs=1,
        per_device_train_batch_size=32,
        per_device_eval_batch_size=64,
        train_sampling_strategy="group_by_length",
        bf16=HAS_GPU or bool(torch.cpu.get_capabilities().get("avx512_bf16")),
        use_cpu=not HAS_GPU,
        save_strategy="no",
        disable_tqdm=True,
    )
    trainer = transformers.Trainer(
        transformers.AutoModelForSequenceClassification.from_pretrained(
            NAME, num_labels=len(labels)
        ),
        settings,
        train_dataset=examples(train),
        processing_class=tokenizer,
    )
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    trainer.save_model()
    seconds = time.monotonic() - STARTED
    trainer.args.train_sampling_strategy = "sequential"
    found = trainer.predict(examples(test))
accuracy = (found.predictions.argmax(axis=1) == found.label_ids).mean()
print(json.dumps({"accuracy": float(accuracy), "seconds": seconds}))
