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
                x = self.resized(x, self.size)
        return x.contiguous(memory_format=torch.channels_last)

    def resized(self, x: Tensor, size: Sequence[int]) -> Tensor:
        is_smaller = size[0] < x.shape[2] or size[1] < x.shape[3]
        return functional.interpolate(x, tuple(size), mode="bicubic", antialias=is_smaller)


class FixedPixels(Pixels):
    """For images of one shape. Two products resize many times faster than a graph's Resize."""

    down: Tensor
    across: Tensor

    def __init__(self, pixels: Pixels, height: int, width: int) -> None:
        super().__init__(
            pixels.size, pixels.mean.flatten().tolist(), pixels.spread.flatten().tolist()
        )
        rows = torch.eye(height)[:, None, :, None].expand(-1, 1, -1, width)
        columns = torch.eye(width)[:, None, None].expand(-1, 1, height, -1)
        down, across = (pixels.resized(x, pixels.size or (height, width)) for x in (rows, columns))
        self.register_buffer("down", down[:, 0, :, 0].T.contiguous())
        self.register_buffer("across", across[:, 0, 0].T.contiguous())

    def resized(self, x: Tensor, size: Sequence[int]) -> Tensor:
        return self.down @ (self.across @ x.mT).mT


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
            return (self.bands @ power_spectrum(x, self.window, self.hop) + FLOOR).log()[:, None]


def power_spectrum(x: Tensor, window: Tensor, hop: int) -> Tensor:
    spectrum = torch.stft(x, len(window), hop, window=window, return_complex=True)
    return torch.view_as_real(spectrum).square().sum(3)


def mel_bands(count: int, length: int, rate: int) -> Tensor:
    """Triangles that are evenly spaced in mels, over the bins of a transform of that length."""
    highest = math.log1p(rate / 2 / 700)
    edges = 700 * torch.linspace(0, highest, count + 2).expm1()[:, None]
    hertz = torch.linspace(0, rate / 2, length // 2 + 1)
    rising = (hertz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hertz) / (edges[2:] - edges[1:-1])
    return rising.minimum(falling).clamp(min=0)
