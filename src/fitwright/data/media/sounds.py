"""Any recording as one or more windows of one length and rate."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from fitwright.core.arrays import Array
from fitwright.core.stored import stored
from fitwright.data.limits import MOST_HOURS

ENDINGS = (
    *(".wav", ".wave", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff"),
    *(".m4a", ".aac", ".wma"),  # so that they are named as unreadable, not passed over
)
HIGHEST_RATE = 16_000
SHORTEST, LONGEST = 0.25, 10  # seconds in a window
SILENT, QUIET = 0.002, 0.05  # shares of the loudest sample, and of the loudest window's level
PICTURE_SIDE = 64


@stored("window", by_value=True)
class Window:
    rate: int
    samples: int

    kind, noun, dtype = "audio", "recordings", np.float32

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.samples,)

    @staticmethod
    def survey(item: Any) -> tuple[float, ...]:
        """The rate, and the seconds."""
        with _opened(item) as file:
            return file.samplerate, file.frames / file.samplerate

    @staticmethod
    def suiting(surveys: Sequence[tuple[float, ...]], side: int) -> "Window":
        rates, seconds = np.array(surveys).T
        rate = int(min(np.quantile(rates, 0.5, method="lower"), HIGHEST_RATE))
        return Window(rate, round(rate * np.clip(np.quantile(seconds, 0.95), SHORTEST, LONGEST)))

    def read(self, item: Any) -> tuple[Array, tuple[int, int]]:
        """A short sound is centred in silence. A long one gives its windows that are not quiet."""
        sound = self._mono(item)
        if not len(sound) or not np.isfinite(sound).all():
            raise ValueError("it holds no sound")
        size, level = (len(sound), 1), np.abs(sound)
        is_audible = level >= SILENT * level.max()
        sound = sound[is_audible.argmax() : len(sound) - is_audible[::-1].argmax()]
        if (spare := self.samples - len(sound)) >= 0:
            return np.pad(sound, (spare // 2, spare - spare // 2))[None], size
        starts = np.linspace(0, -spare, math.ceil(len(sound) / self.samples)).astype(int)
        windows = np.lib.stride_tricks.sliding_window_view(sound, self.samples)[starts]
        levels = windows.std(axis=1)
        return windows[levels >= QUIET * levels.max()], size

    def holds_as_they_are(self, items: Any) -> bool:
        return False

    def pictures(self, windows: Array) -> Array:
        """Spectrograms: time runs across, pitch runs up, and louder is darker."""
        length = 2 * PICTURE_SIDE
        starts = np.linspace(0, self.samples - length, PICTURE_SIDE).astype(int)
        pieces = windows[:, starts[:, None] + np.arange(length)] * np.hanning(length).astype("f4")
        decibels = 20 * np.log10(np.abs(np.fft.rfft(pieces))[..., :0:-1] / length + 1e-5)
        darkness = np.clip((decibels + 100) / 85, 0, 1).transpose(0, 2, 1)[..., None]
        return np.asarray(255 - 255 * darkness, np.uint8)

    def _mono(self, item: Any) -> Array:
        import soxr

        with _opened(item) as file:
            if file.frames > MOST_HOURS * 3600 * file.samplerate:
                raise ValueError(f"it is over the limit of {MOST_HOURS} hours")
            stream, parts = soxr.ResampleStream(file.samplerate, self.rate, 1), []
            while len(block := file.read(2**18, "float32", always_2d=True)):
                parts.append(stream.resample_chunk(block.mean(axis=1)))
        return np.concatenate([*parts, stream.resample_chunk(np.empty(0, "f4"), last=True)])

    def __str__(self) -> str:
        return f"windows of {self.samples / self.rate:.2g} s at {self.rate:,} Hz"


@contextmanager
def _opened(item: Any) -> Iterator[Any]:
    import soundfile

    if not hasattr(item, "read"):
        raise ValueError("sound must come as a file or its bytes, which state its rate")
    try:
        with soundfile.SoundFile(item) as file:
            yield file
    except soundfile.LibsndfileError:
        raise ValueError("it is damaged, or not in a sound format that can be read") from None
