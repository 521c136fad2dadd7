"""A pretrained network for sound, with its resampling and its extractor as layers of its own."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fitwright.core.errors import FitwrightError
from fitwright.nets.fronts import power_spectrum
from fitwright.nets.pretrained import Hearing

REACH = 128  # samples to either side that soxr's filter takes in


class Listening(nn.Module):
    """The same function as a `Hearing`, in operators that a graph has."""

    filters: Tensor
    bands: Tensor

    def __init__(self, hearing: Hearing) -> None:
        super().__init__()
        self.hearing, extractor = hearing, hearing.extractor
        self.is_whisper = hearing.model.config.model_type == "whisper"
        if not (self.is_whisper or type(extractor).__name__ == "Wav2Vec2FeatureExtractor"):
            raise FitwrightError(
                f"{type(extractor).__name__} cannot become part of a graph. Backbones of the "
                "Whisper and wav2vec 2.0 families can."
            )
        common = math.gcd(hearing.rate, extractor.sampling_rate)
        self.down, self.up = hearing.rate // common, extractor.sampling_rate // common
        self.register_buffer("filters", _resampling(self.down, self.up))
        if self.is_whisper:
            self.register_buffer("bands", torch.tensor(extractor.mel_filters.T).float())

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            margin, length = self.filters.shape[2] // 2, round(x.shape[1] * self.up / self.down)
            padded = functional.pad(x[:, None], (margin - self.down // 2, margin + self.down))
            x = functional.conv1d(padded, self.filters, stride=self.down).mT.flatten(1)[:, :length]
            features = self._log_mel(x) if self.is_whisper else self._standardised(x)
        return self.hearing.summary(self.hearing.model(features, output_hidden_states=True))

    def _log_mel(self, x: Tensor) -> Tensor:
        extractor = self.hearing.extractor
        x = functional.pad(x, (0, self.hearing.arguments["max_length"] - x.shape[1]))
        window = torch.hann_window(extractor.n_fft, device=x.device)
        power = power_spectrum(x, window, extractor.hop_length)[..., :-1]
        logs = (self.bands @ power).clamp(min=1e-10).log10()
        return (logs.maximum(logs.amax((1, 2), keepdim=True) - 8) + 4) / 4

    def _standardised(self, x: Tensor) -> Tensor:
        is_wanted = self.hearing.extractor.do_normalize
        return functional.layer_norm(x, x.shape[1:], eps=1e-7) if is_wanted else x


def _resampling(down: int, up: int) -> Tensor:
    """Resampling is linear, so its answers to single samples give a filter for each phase."""
    import soxr

    blocks = math.ceil(REACH * max(down / up, 1) / down)
    impulses = np.eye((2 * blocks + 1) * down, dtype=np.float32)
    answers = np.stack([soxr.resample(impulse, down, up) for impulse in impulses], axis=1)
    return torch.from_numpy(answers[blocks * up : (blocks + 1) * up, None].copy())
