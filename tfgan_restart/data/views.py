"""What the discriminator sees of a large image: the whole of it made small, and crops of it at full detail."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from tfgan_restart.data.framing import Size

CROP_EVERY = 4  # a crop has four times the pixels of a whole view, so only every fourth image's is judged

_SMALLEST_CHECKED = 48


@dataclass(frozen=True)
class Views:
    """An image's views travel as one array, its strip: the whole view twice, side by side, and each crop below that.

    A mirrored strip is the strip of the mirrored image.
    """

    image_size: Size
    doublings: int = 0  # from the size of the whole view to that of the image

    @property
    def size(self) -> Size:
        return math.ceil(self.image_size[0] / 2**self.doublings), math.ceil(self.image_size[1] / 2**self.doublings)

    @property
    def crop_size(self) -> Size:
        """With smaller ones, the frozen networks see only texture, and the images come to look painted."""
        return 2 * self.size[0], 2 * self.size[1]

    @property
    def crop_levels(self) -> list[int]:
        """After how many doublings each crop is taken. Each answers for up to two, so 1,024 px costs little more."""
        return sorted({min(2, self.doublings), self.doublings} - {0})

    @property
    def strip_size(self) -> Size:
        return ((1 + 2 * len(self.crop_levels)) * self.size[0], self.crop_size[1]) if self.doublings else self.size

    def whole(self, image: np.ndarray) -> np.ndarray:
        return _resized(image, self.size)

    def strip(self, image: np.ndarray, whole: np.ndarray, place: np.ndarray) -> np.ndarray:
        """`place` has two numbers in [0, 1), for the first crop's row and column. Any other is the middle of that."""
        scales = [2 ** (self.doublings - level) for level in self.crop_levels]
        sides = [np.minimum(np.multiply(self.crop_size, scale), self.image_size) for scale in scales]
        corner = (place * (self.image_size - sides[0] + 1)).astype(int)
        tops = [corner + (sides[0] - side) // 2 for side in sides]
        crops = [image[y : y + height, x : x + width] for (y, x), (height, width) in zip(tops, sides, strict=True)]
        return np.concatenate([np.tile(whole, (1, 2, 1)), *(_resized(crop, self.crop_size) for crop in crops)])


def shrunk(images: np.ndarray) -> np.ndarray:
    """Large images halved until they are about 64 px, where a check of their shapes costs the same for all."""
    views = Views(images.shape[1:3], max(0, int(math.log2(min(images.shape[1:3]) / _SMALLEST_CHECKED))))
    return np.stack([views.whole(image) for image in images]) if views.doublings else images


def _resized(image: np.ndarray, size: Size) -> np.ndarray:
    picture = Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)
    return np.asarray(picture.resize(size[::-1], Image.Resampling.BICUBIC, reducing_gap=3)).reshape(*size, -1)
