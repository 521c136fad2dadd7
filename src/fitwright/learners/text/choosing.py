"""The checkpoints for text that are used unless the user names one. Each is pinned to a commit."""

from collections.abc import Sequence

from fitwright.data.text.prose import is_english

ENGLISH = "intfloat/e5-small-v2@ffb93f3bd4047442299a41ebb6fa998a38507c52"
SIMILAR = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
MULTILINGUAL = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    "@e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
)
MASKED = "distilbert/distilbert-base-uncased@12040accade4e8a0f71eabdb258fecc2e7e948be"
MASKED_MULTILINGUAL = (
    "google-bert/bert-base-multilingual-cased@3f076fdb1ab68d5b2880cb87a0886f315b8146f8"
)
ANSWERER = (
    "distilbert/distilbert-base-cased-distilled-squad@564e9b582944a57a3e586bbb98fd6f0a4118db7f"
)
WRITER = "distilbert/distilgpt2@2290a62682d06624634c1f46a6ad5be0f47f38aa"
TRANSLATOR = "google-t5/t5-small@df1b051c49625cf57a3d0d8d3863ed4d13564fe4"
# For English, and for any language.
_BY_USE = {
    "read": (ENGLISH, MULTILINGUAL),
    "compare": (SIMILAR, MULTILINGUAL),
    "fill": (MASKED, MASKED_MULTILINGUAL),
    "answer": (ANSWERER, MULTILINGUAL),
    "generate": (WRITER, WRITER),
    "translate": (TRANSLATOR, TRANSLATOR),
}


def backbone_for(use: str, given: str | None, *columns: Sequence[str]) -> str:
    if given not in (None, "multilingual"):
        return str(given)
    return _BY_USE[use][bool(given) or not _are_english(columns)]


def _are_english(columns: Sequence[Sequence[str]]) -> bool:
    """Side by side, since a column of titles alone has too few common words to tell by."""
    return is_english(list(map(" ".join, zip(*columns, strict=True))))
