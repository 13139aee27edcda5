"""One image file, as people keep them, to upright sRGB pixels of the wanted size."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import IO

import numpy as np
from PIL import Image, ImageCms, ImageOps
from pillow_heif import register_heif_opener

from tfgan_restart.data.framing import Framing

register_heif_opener()

MAX_PIXELS = 250_000_000  # the largest phone sensors have 200 million

# Pillow picks among these by content. The rest of its formats are no photos, and EPS runs a program.
_FORMATS = (
    "JPEG",
    "PNG",
    "WEBP",
    "AVIF",
    "HEIF",
    "BMP",
    "GIF",
    "TIFF",
    "JPEG2000",
    "PPM",
    "TGA",
    "PSD",
    "QOI",
)
READABLE_SUFFIXES = {".mpo"} | {suffix for suffix, kind in Image.registered_extensions().items() if kind in _FORMATS}
# Many raw files are TIFFs inside, of which Pillow would read only a thumbnail.
UNREADABLE_SUFFIXES = {
    *(".arw", ".cr2", ".cr3", ".crw", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".srw"),
    *(".dcm", ".exr", ".hdr", ".jxl", ".jxr"),
}


@contextmanager
def pillow_limits() -> Iterator[None]:
    """Put our limit on pixels in the place of Pillow's, which is global, while a set is read."""
    before = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns above this and refuses above twice this
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = before


def decode(file: IO[bytes], framing: Framing | None) -> Image.Image:
    """The first frame, upright. A large JPEG is decoded at a reduced scale that `framing` cannot tell apart."""
    image = Image.open(file, formats=_FORMATS)
    if framing is not None:
        image.draft(None, (4 * max(framing.size),) * 2)
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    return image


def frame(image: Image.Image, framing: Framing) -> np.ndarray:
    """uint8 `[H, W, 3]`: over white, cropped and resized with antialiasing."""
    profile = image.info.get("icc_profile")
    image = _opaque(_eight_bit(image))
    image = image.resize(framing.size[::-1], Image.Resampling.BICUBIC, framing.box(*image.size))
    if profile and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    return np.asarray(image.convert("RGB"))


def _eight_bit(image: Image.Image) -> Image.Image:
    """Rescale deep grey images, which Pillow's own conversion would clip."""
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.asarray(image)
    white = 1 if image.mode == "F" else 65535
    if not (values.min() >= 0 and values.max() <= white):
        raise ValueError(f"its values run from {values.min()} to {values.max()}, outside 0 to {white}")
    grey = np.rint(values.astype(np.float32) * (255 / white)).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _opaque(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    # Pillow resizes palette and 1-bit images without antialiasing.
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")


@lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is damaged or does not fit the pixels, which viewers ignore too."""
    if mode == "L":
        return None
    try:
        # Without its one-pixel cache, a transform can be shared by threads.
        return ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except ImageCms.PyCMSError:
        return None
