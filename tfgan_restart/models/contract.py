"""What a generator and a discriminator must be like."""

import keras
import numpy as np

from tfgan_restart.errors import UserError


def latent_size_of(generator: keras.Model) -> int | None:
    """The width of a generator's input, where the network records it."""
    if hasattr(generator, "input_shape"):
        shape = generator.input_shape
    else:
        shape = (generator.get_build_config() or {}).get("input_shape")
    if shape is not None and not (len(shape) == 2 and isinstance(shape[1], int)):
        raise UserError(f"The generator must take [N, latent], but it takes {shape}.")
    return None if shape is None else shape[1]


def check_pair(generator: keras.Model, discriminator: keras.Model, latent_size: int) -> tuple[int, int, int]:
    """Build both networks if need be, see that they fit together, and return the image shape."""
    images = generator(keras.KerasTensor((2, latent_size)))
    if len(images.shape) != 4:
        raise UserError(f"The generator must give [N, height, width, channels], but it gives {images.shape}.")
    expected = getattr(discriminator, "input_shape", images.shape)[1:]
    if len(expected) != 3 or any(a not in (None, b) for a, b in zip(expected, images.shape[1:], strict=True)):
        raise UserError(f"The generator gives images of {images.shape[1:]}, but the discriminator takes {expected}.")
    logits = discriminator(images)
    if np.prod(logits.shape[1:]) != 1:
        raise UserError(f"The discriminator must give one logit for each image, but it gives {logits.shape[1:]}.")
    return tuple(images.shape[1:])
