"""DCGAN's 4 x 4, stride-2 convolution and its transpose, with 25 products in place of 64.

Split by the parity of row and column, the image has four times the channels and the kernel is 2 x 2 at
stride 1. Winograd's algorithm (Lavin and Gray, 2016) then gets each 4 x 4 tile of the output from a 5 x 5
tile of the input: `A ((B tile) * (G kernel))`, where `*` is a matrix product over the channels at each
of the 25 positions. Every step is an ordinary operation, so gradients of any order get the same saving.
"""

import math

import numpy as np
import tensorflow as tf

_OUT, _IN = 4, 5  # the sides of a tile
_POINTS = (0, 1, -1, 0.5)  # and infinity. These keep float32's relative error near 3e-6.


def _powers(count: int) -> np.ndarray:
    """Evaluates a polynomial with `count` coefficients at the points."""
    return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])


_A, _G, _B = (np.kron(m, m).astype(np.float32) for m in (_powers(_OUT).T, _powers(2), np.linalg.inv(_powers(_IN)).T))


def pays(small_size: tuple[int, int], kernel: tf.Tensor) -> bool:
    """Whether the saving beats the transforms' cost, given the height and width on the smaller side."""
    filled = math.prod(side / (_OUT * math.ceil(side / _OUT)) for side in small_size)
    # In bfloat16 the transforms would lose most of the digits.
    return kernel.dtype == tf.float32 and filled * min(kernel.shape[2:]) >= 32


def convolve(images: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """Equals `tf.nn.conv2d(images, kernel, 2, "SAME")`."""
    _, height, width, channels = images.shape
    tiling = _Tiling(tf.shape(images)[0], math.ceil(height / 2), math.ceil(width / 2))
    padded = tf.pad(images, [(0, 0), (1, tiling.height - height - 1), (1, tiling.width - width - 1), (0, 0)])
    tiles = _mix(_B, tiling.gather(tf.reshape(padded, (-1, 2 * channels))), 4 * channels)
    filters = kernel.shape[3]
    outputs = tf.reshape(_mix(_A, tiles @ _transformed(kernel), filters), (_OUT, _OUT, -1, *tiling.counts, filters))
    outputs = tf.reshape(tf.transpose(outputs, (2, 3, 0, 4, 1, 5)), (-1, *tiling.small_size, filters))
    return _crop(outputs, 0, math.ceil(height / 2), math.ceil(width / 2))


def convolve_transposed(features: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """Equals `tf.nn.conv2d_transpose` to twice the size: the steps of `convolve`, transposed and reversed."""
    _, height, width, filters = features.shape
    tiling = _Tiling(tf.shape(features)[0], height, width)
    (rows, columns), channels = tiling.counts, kernel.shape[2]
    padded = tf.pad(features, [(0, 0), (0, _OUT * rows - height), (0, _OUT * columns - width), (0, 0)])
    tiles = tf.transpose(tf.reshape(padded, (-1, rows, _OUT, columns, _OUT, filters)), (2, 4, 0, 1, 3, 5))
    products = tf.matmul(_mix(_A.T, tiles, filters), _transformed(kernel), transpose_b=True)
    pixels = tiling.scatter(tf.reshape(_mix(_B.T, products, channels), (-1, 2 * channels)))
    return _crop(tf.reshape(pixels, (-1, tiling.height, tiling.width, channels)), 1, 2 * height, 2 * width)


def _crop(images: tf.Tensor, margin: int, height: int, width: int) -> tf.Tensor:
    # Indexing would be the same, but its gradient is several times slower.
    return (
        images
        if images.shape[1:3] == (height, width)
        else tf.slice(images, (0, margin, margin, 0), (-1, height, width, -1))
    )


def _mix(matrix: np.ndarray, tiles: tf.Tensor, depth: int) -> tf.Tensor:
    """Multiply along the position within a tile, which is the leading axis."""
    return tf.reshape(tf.matmul(matrix, tf.reshape(tiles, (matrix.shape[1], -1))), (matrix.shape[0], -1, depth))


def _transformed(kernel: tf.Tensor) -> tf.Tensor:
    by_parity = tf.transpose(tf.reshape(kernel, (2, 2, 2, 2, -1)), (0, 2, 1, 3, 4))
    return _mix(_G, by_parity, kernel.shape[3])


class _Tiling:
    """Moves pairs of pixels between padded images and their overlapping tiles."""

    def __init__(self, count: tf.Tensor, small_height: int, small_width: int) -> None:
        self.counts = math.ceil(small_height / _OUT), math.ceil(small_width / _OUT)
        self.small_size = tuple(_OUT * tiles for tiles in self.counts)
        self.height, self.width = (2 * side + 2 for side in self.small_size)
        y, x, tile_y, tile_x, odd_y = np.ix_(*map(range, (_IN, _IN, *self.counts, 2)))
        pairs = (2 * (_OUT * tile_y + y) + odd_y) * (self.width // 2) + _OUT * tile_x + x
        self._pairs = pairs.reshape(_IN**2, 1, -1).astype(np.int32)  # by position in a tile, image, and tile
        self._count, self._images = count, tf.range(count)[:, None]

    # Each is the other's gradient. TensorFlow's own gradients for them are sparse or masked, and slower.
    def gather(self, pixels: tf.Tensor) -> tf.Tensor:
        places = tf.reshape(self._in_images(self._pairs), [-1])
        return tf.custom_gradient(lambda rows: (tf.gather(rows, places), self.scatter))(pixels)

    def scatter(self, tiles: tf.Tensor) -> tf.Tensor:
        """Gathering is several times faster than adding up, so only the overlaps are added."""
        pairs = self._pairs.ravel()
        _, firsts = np.unique(pairs, return_index=True)
        overlaps = np.setdiff1d(np.arange(len(pairs)), firsts)

        def summed(rows: tf.Tensor) -> tf.Tensor:
            pixels = tf.gather(rows, self._in_tiles(firsts))
            if not len(overlaps):
                return pixels
            places = tf.reshape(self._in_images(pairs[overlaps]), (-1, 1))
            return tf.tensor_scatter_nd_add(pixels, places, tf.gather(rows, self._in_tiles(overlaps)))

        return tf.custom_gradient(lambda rows: (summed(rows), self.gather))(tiles)

    def _in_images(self, pairs: np.ndarray) -> tf.Tensor:
        return self._images * (self.height * self.width // 2) + pairs

    def _in_tiles(self, entries: np.ndarray) -> tf.Tensor:
        """The rows that hold these entries of `_pairs`, for each image in turn."""
        length = self._pairs.shape[2]
        position, within = np.divmod(entries.astype(np.int32), length)
        return tf.reshape((self._count * position + self._images) * length + within, [-1])
