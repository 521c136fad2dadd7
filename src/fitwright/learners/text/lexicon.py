"""A tokenizer as a value that a model file can hold."""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from fitwright.core.arrays import Array
from fitwright.core.errors import FitwrightError
from fitwright.core.stored import stored
from fitwright.learners.tables.runtime import Compiled

SPECIALS = ("[PAD]", "[START]", "[END]", "[MASK]")
CHARACTERS_LEARNED, FEWEST_USES = 3_000_000, 3


@stored("lexicon")
class Lexicon(Compiled):
    description: Array  # the bytes of a tokenizer.json
    pad: int
    start: int | None
    end: int | None
    mask: int | None

    @staticmethod
    def learned(texts: Sequence[str], pieces: int | None, is_folded: bool) -> "Lexicon":
        """Byte-pair pieces, so that no script is unknown. Folding ignores case."""
        from tokenizers import Tokenizer, decoders, models, normalizers, processors, trainers
        from tokenizers.pre_tokenizers import ByteLevel

        tokenizer, size = Tokenizer(models.BPE()), sum(map(len, texts))
        if is_folded:
            tokenizer.normalizer = normalizers.Sequence(
                [normalizers.NFKC(), normalizers.Lowercase()]
            )
        tokenizer.pre_tokenizer, tokenizer.decoder = ByteLevel(False), decoders.ByteLevel()
        tokenizer.post_processor = processors.TemplateProcessing(
            "[START] $A [END]", "[START] $A [END] $B:1 [END]:1", [("[START]", 1), ("[END]", 2)]
        )
        trainer = trainers.BpeTrainer(
            vocab_size=len(SPECIALS) + 256 + (min(size // 250, 8000) if pieces is None else pieces),
            min_frequency=FEWEST_USES,
            special_tokens=list(SPECIALS),
            initial_alphabet=ByteLevel.alphabet(),
            show_progress=False,
        )
        tokenizer.train_from_iterator(texts[:: 1 + size // CHARACTERS_LEARNED], trainer)
        return Lexicon(_as_bytes(tokenizer), *range(len(SPECIALS)))

    @staticmethod
    def borrowed(theirs: Any, name: str) -> "Lexicon":
        if not hasattr(theirs, "backend_tokenizer"):
            raise FitwrightError(f"{name} has no tokenizer.json, which a model file needs to hold.")
        start = theirs.eos_token_id if theirs.bos_token_id is None else theirs.bos_token_id
        ids = theirs.pad_token_id or 0, start, theirs.eos_token_id, theirs.mask_token_id
        return Lexicon(_as_bytes(theirs.backend_tokenizer), *ids)

    @cached_property
    def tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_buffer(self.description.tobytes())
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "[MASK]" in a user's text is only text
        return tokenizer

    def __len__(self) -> int:
        return int(self.tokenizer.get_vocab_size())

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        encodings = self.tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)
        return [each.ids for each in encodings]

    def text(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(ids))

    def framed(self, *texts: Sequence[int]) -> tuple[list[int], list[int], list[int]]:
        """One text or a pair, among the special tokens: ids, kinds, and where each text starts."""
        ids, kinds, starts = list[int](), list[int](), []
        for which, token, kind in self.layouts[len(texts)]:
            starts += [len(ids)] * (which is not None)
            ids += [token] if which is None else texts[which]
            kinds += [kind] * (len(ids) - len(kinds))
        return ids or [self.pad], kinds or [0], starts

    def room(self, window: int, texts: int = 1) -> int:
        """For the texts' own tokens."""
        return max(window - len(self.layouts[texts]) + texts, texts)

    @cached_property
    def layouts(self) -> dict[int, list[tuple[int | None, int, int]]]:
        """For one text and for two, the parts: which text, or None and a token; and the kind.

        They are read off an example, since every family of checkpoints has its own.
        """

        def layout(count: int) -> list[tuple[int | None, int, int]]:
            example = self.tokenizer.encode(*["a"] * count)
            tokens = zip(example.sequence_ids, example.ids, example.type_ids, strict=True)
            runs = ((which, list(run)) for which, run in groupby(tokens, lambda each: each[0]))
            return [each for which, run in runs for each in (run if which is None else run[:1])]

        return {count: layout(count) for count in (1, 2)}


def _as_bytes(tokenizer: Any) -> Array:
    return np.frombuffer(tokenizer.to_str().encode(), np.uint8)
