"""Any image as upright bytes of one size."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fitwright.core.arrays import Array
from fitwright.core.stored import stored
from fitwright.data.limits import MOST_PIXELS

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow's other formats are exotic, and one of them starts an outside program.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM")
ENDINGS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"),
    *(".ppm", ".pgm", ".pbm"),
    *(".heic", ".heif"),  # so that they are named as unreadable, not passed over
)
_DEEP = ("I", "I;16", "I;16L", "I;16B", "F")
_ORIENTATION, _ON_ITS_SIDE = 0x0112, (5, 6, 7, 8)
Size = tuple[int, int]  # width and height


@stored("frame", by_value=True)
class Frame:
    """Images are stretched to this size. `span` is black and white, for values on a rare scale."""

    height: int
    width: int
    channels: int
    span: tuple[float, float] | None = None

    kind, noun, dtype = "image", "images", np.uint8

    @property
    def shape(self) -> tuple[int, ...]:
        return self.height, self.width, self.channels

    @staticmethod
    def survey(item: Any) -> tuple[float, ...]:
        """Width, height and channels; for raw values, their least, greatest and usual white."""
        if isinstance(image := _opened(item), np.ndarray):
            values = image.min(), image.max(), _usual_white(image)
            return image.shape[1], image.shape[0], 3 if image.shape[2] > 2 else 1, *values
        is_grey = image.mode in ("1", "L", "LA")
        return *_upright_size(image), 1 if is_grey else 3, *[math.nan] * 3

    @staticmethod
    def suiting(surveys: Sequence[tuple[float, ...]], side: int) -> "Frame":
        """The typical shape, with at most the area of a square of that side."""
        widths, heights, channels, lows, highs, whites = np.array(surveys, float).T
        area, ratio = min(np.median(widths * heights), side**2), np.median(widths / heights)
        height, width = (max(1, round(math.sqrt(area * each))) for each in (1 / ratio, ratio))
        span = None
        if np.isfinite(lows).mean() > 0.5:
            span = _rare_span(np.nanmin(lows), np.nanmax(highs), np.nanmax(whites))
        return Frame(height, width, int(channels.max()), span)

    def read(self, item: Any) -> tuple[Array, Size]:
        """One frame in a stack, and the upright size that the image had."""
        from PIL import Image, ImageOps

        if isinstance(image := _opened(item), np.ndarray):
            pixels = self._as_bytes(image)
            image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        size = _upright_size(image)
        if image is not item:  # a large JPEG decodes several times faster at a fraction of its size
            image.draft(None, (2 * max(self.shape),) * 2)
        if image.getexif().get(_ORIENTATION, 1) != 1:
            image = ImageOps.exif_transpose(image)
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image.convert("L" if self.channels == 1 else "RGB")
        image = image.resize((self.width, self.height), Image.Resampling.BICUBIC, reducing_gap=3)
        return np.asarray(image).reshape(1, *self.shape), size

    def holds_as_they_are(self, items: Any) -> bool:
        is_stack = isinstance(items, np.ndarray) and items.dtype == np.uint8
        return is_stack and items.shape[1:] == self.shape and self.span is None

    def pictures(self, frames: Array) -> Array:
        return frames

    def _as_bytes(self, values: Array) -> Array:
        least, most = float(values.min()), float(values.max())
        span = (
            None
            if self.span and values.dtype == np.uint8 and most > 2 * self.span[1]
            else self.span
        )
        low, high = span or (0, _usual_white(values))
        lowest = low - (high - low) / 2 if span else -0.5
        if not lowest <= least <= most <= high + (high - low):
            raise ValueError(
                f"its values run from {least:g} to {most:g}, and the model's from {low:g} to "
                f"{high:g}"
            )
        scaled = (values.astype(np.float32) - low) * (255 / (high - low))
        return np.asarray(scaled.round().clip(0, 255), np.uint8)

    def __str__(self) -> str:
        return f"{self.width} by {self.height}, {'grey' if self.channels == 1 else 'colour'}"


def _opened(item: Any) -> "Image | Array":
    """An image with a byte for each value, not yet decoded; or else its values."""
    from PIL import Image, UnidentifiedImageError

    if isinstance(item, np.ndarray):
        return _values(item)
    try:
        image = item if isinstance(item, Image.Image) else Image.open(item, formats=FORMATS)
        if image.width * image.height > MOST_PIXELS:
            raise Image.DecompressionBombError
    except UnidentifiedImageError:
        raise ValueError("it is damaged, or not in an image format that can be read") from None
    except Image.DecompressionBombError:
        raise ValueError(f"it is over the limit of {MOST_PIXELS // 10**6} million pixels") from None
    if image.mode in _DEEP:
        from PIL.ImageOps import exif_transpose

        return _values(np.asarray(exif_transpose(image)))
    return image


def _values(array: Array) -> Array:
    """Rows, columns and channels, in that order."""
    if array.ndim == 3 and array.shape[2] > 4:
        array = array.transpose(1, 2, 0)
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim != 3 or array.shape[2] > 4 or array.dtype.kind not in "buif" or not array.size:
        raise ValueError(f"an array of shape {array.shape} and type {array.dtype} is no image")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError("some of its values are missing or infinite")
    if array.shape[2] in (2, 4) and np.isin(last := array[..., -1], (0, last.max())).mean() < 0.5:
        raise ValueError(
            "its last channel is no transparency, and at most three others can be used"
        )
    return array


def _upright_size(image: "Image") -> Size:
    """Pillow has already turned a TIFF's size."""
    is_turned = image.format != "TIFF" and image.getexif().get(_ORIENTATION) in _ON_ITS_SIDE
    return (image.height, image.width) if is_turned else image.size


def _usual_white(values: Array) -> float:
    if values.dtype.kind in "bf":
        return 1 if values.max() <= 2 else 255
    return 65535 if values.dtype.char == "H" or values.max() > 255 else 255


def _rare_span(low: float, high: float, white: float) -> tuple[float, float] | None:
    """Such as masks of 0 and 1, a 12-bit camera in 16-bit files, or standardised values."""
    is_usual = low >= -0.1 and white / 4 <= high <= 1.1 * white
    return None if is_usual or low == high else (min(float(low), 0), float(high))
