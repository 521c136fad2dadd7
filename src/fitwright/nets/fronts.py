"""The preprocessing inside a network: from pixels between 0 and 1, or from a waveform."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

MOST_FRAMES = 128
FLOOR = 1e-9  # of a band's power: about the noise of 16-bit samples


class Pixels(nn.Module):
    """Resizes and standardises. A grey image fills as many channels as there are means."""

    mean: Tensor
    spread: Tensor

    def __init__(self, size: Sequence[int] | None, mean: Sequence[float], spread: Sequence[float]):
        super().__init__()
        self.size = size and tuple(size)
        self.register_buffer("mean", torch.tensor(mean).float().view(-1, 1, 1))
        self.register_buffer("spread", torch.tensor(spread).float().view(-1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            if len(self.mean) == 1 < x.shape[1]:
                x = x.mean(1, keepdim=True)
            x = (x - self.mean) / self.spread
            if self.size and self.size != x.shape[2:]:
                is_smaller = self.size[0] < x.shape[2] or self.size[1] < x.shape[3]
                x = functional.interpolate(x, self.size, mode="bicubic", antialias=is_smaller)
        return x.contiguous(memory_format=torch.channels_last)


class Spectrogram(nn.Module):
    """Log mel power as an image of one channel, with at most about `MOST_FRAMES` columns."""

    window: Tensor
    bands: Tensor

    def __init__(self, rate: int, samples: int) -> None:
        super().__init__()
        self.hop = max(rate // 80, samples // MOST_FRAMES, 1)
        self.length = 2 ** math.ceil(math.log2(2 * self.hop))
        window = torch.hann_window(self.length)
        self.register_buffer("window", window / window.sum())
        self.register_buffer("bands", mel_bands(32 if rate <= 8000 else 48, self.length, rate))

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            spectrum = torch.stft(x, self.length, self.hop, window=self.window, return_complex=True)
            power = spectrum.real.square() + spectrum.imag.square()
            return (self.bands @ power + FLOOR).log()[:, None]


def mel_bands(count: int, length: int, rate: int) -> Tensor:
    """Triangles that are evenly spaced in mels, over the bins of a transform of that length."""
    highest = math.log1p(rate / 2 / 700)
    edges = 700 * torch.linspace(0, highest, count + 2).expm1()[:, None]
    hertz = torch.linspace(0, rate / 2, length // 2 + 1)
    rising = (hertz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hertz) / (edges[2:] - edges[1:-1])
    return rising.minimum(falling).clamp(min=0)
