"""The end-to-end memory network of Sukhbaatar et al. (2015)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from fitwright.nets.text.attention import NEVER

MOST_MEMORIES = 50


class MemoryNetwork(nn.Module):
    """Each hop's output vectors are the next one's keys. Token 0 is padding."""

    def __init__(self, vocabulary: int, width: int, hops: int, answers: int) -> None:
        super().__init__()
        self.words = nn.ModuleList(nn.Embedding(vocabulary, width) for _ in range(hops + 1))
        for words in self.words.parameters():
            nn.init.normal_(words, std=0.1)
        self.ages = nn.Parameter(0.1 * torch.randn(hops + 1, MOST_MEMORIES, width))
        self.head = nn.Linear(width, answers)

    def forward(self, question: Tensor, story: Tensor) -> Tensor:
        """The story is (count, sentences, tokens), with the latest sentence first."""
        memories = [
            _sentences(words, story) + ages[: story.shape[1]]
            for words, ages in zip(self.words, self.ages, strict=True)
        ]
        thought, absent = _sentences(self.words[0], question), NEVER * (story[..., 0] == 0)
        for keys, values in pairwise(memories):
            weights = ((keys * thought[:, None]).sum(2) + absent).softmax(1)
            thought = thought + (weights[..., None] * values).sum(1)
        return self.head(thought)  # type: ignore[no-any-return]


def _sentences(words: nn.Module, ids: Tensor) -> Tensor:
    """A sum of word vectors, each weighted channel by channel according to its place."""
    vectors, mask = words(ids), ids != 0
    place = (mask.cumsum(-1) / mask.sum(-1, keepdim=True).clamp(min=1))[..., None]
    channel = torch.linspace(0, 1, vectors.shape[-1], device=ids.device)
    weights = 1 + 4 * (place - 0.5) * (channel - 0.5)
    return (vectors * weights * mask[..., None]).sum(-2)  # type: ignore[no-any-return]
