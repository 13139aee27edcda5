"""Moving trained weights into a new network, by the names of its layers."""

from collections.abc import Mapping
from pathlib import Path

import keras
import numpy as np

from tfgan_restart.errors import UserError
from tfgan_restart.models.networks.spectral_norm import SpectralConv2D
from tfgan_restart.support.private_api import consumers

# These layers only add to the others, so a network that lacked one goes on unchanged with it at zero.
_ADDITIVE = ("style", "noise", "rgb_skip")
_FOR_LARGER_IMAGES = ("detail", "crop")  # these start afresh
_COLOURS = {after - before: (before, after) for before, after in [(1, 3), (1, 4), (3, 4), (3, 1)]}
_SPREAD = 0.03
HEAD_START = Path(__file__).with_name("head_start.keras")


def transfer(old: Mapping[str, keras.Layer], old_classes: list[str], new: keras.Model, classes: list[str]) -> None:
    """Fill `new` from the layers of the same names. A new class, or no class, starts as the old ones' mean."""
    for layer in weighted_layers(new):
        source = old.get(layer.name)
        if isinstance(layer, keras.layers.Embedding):
            if source is not None:
                table = source.embeddings.numpy()
                rows = {name: table[label] for label, name in enumerate(old_classes)}
                layer.embeddings.assign(np.stack([rows.get(name, table.mean(axis=0)) for name in classes]))
        elif source is not None:
            summed = -1 if isinstance(layer, keras.layers.Conv2DTranspose) else -2
            pairs = zip(source.get_weights(), layer.get_weights(), strict=True)
            layer.set_weights([_in_other_colours(*pair, summed) for pair in pairs])
            if not classes and isinstance(layer, keras.layers.BatchNormalization):
                _take_in_the_mean_class(layer, old)
        elif layer.name.startswith(_ADDITIVE):
            for weight in layer.trainable_weights:
                weight.assign(np.zeros(weight.shape))
        elif not layer.name.startswith(_FOR_LARGER_IMAGES):
            raise UserError(f"The {new.name} that it starts from has no layer {layer.name}, so it cannot be adapted.")


def give_head_start(generator: keras.Model, classes: list[str]) -> None:
    """Fill a new `projected` generator from one that has learned flowers. Edges, shading and texture carry over."""
    trained = keras.saving.load_model(HEAD_START, compile=False)
    transfer({layer.name: layer for layer in weighted_layers(trained)}, [], generator, classes)
    shrink_kernels(generator)


def _take_in_the_mean_class(norm: keras.Layer, old: Mapping[str, keras.Layer]) -> None:
    tables = [old.get(f"class_{kind}{norm.name.removeprefix('norm')}") for kind in ("gain", "shift")]
    if means := [table.embeddings.numpy().mean(axis=0) for table in tables if table is not None]:
        gain, shift = means
        norm.gamma.assign(gain * norm.gamma)
        norm.beta.assign(gain * norm.beta + shift)


def weighted_layers(network: keras.Model) -> list[keras.Layer]:
    """Its layers that have weights, with a nested network's in the place of that."""
    nested = [weighted_layers(layer) if isinstance(layer, keras.Model) else [layer] for layer in network.layers]
    return [layer for layers in nested for layer in layers if layer.weights]


def shrink_kernels(network: keras.Model) -> None:
    """Bring each kernel whose scale has no effect back to that of a young network. No output changes.

    Adam makes such kernels grow tenfold in a long run, and then its steps hardly turn them.
    """
    for layer in weighted_layers(network):
        norm = _batch_norm_after(layer) if hasattr(layer, "kernel") and layer.bias is None else None
        if norm or isinstance(layer, SpectralConv2D):
            factor = _SPREAD / max(_SPREAD, float(np.std(layer.kernel.numpy())))
            layer.kernel.assign(factor * layer.kernel)
            for moving, power in [(norm.moving_mean, 1), (norm.moving_variance, 2)] if norm else []:
                moving.assign(factor**power * moving)


def _batch_norm_after(layer: keras.Layer) -> keras.Layer | None:
    match consumers(layer):
        case [keras.layers.BatchNormalization() as norm]:
            return norm
        case [keras.layers.Reshape() | keras.layers.Cropping2D() as following]:
            return _batch_norm_after(following)
    return None


def _in_other_colours(old: np.ndarray, fresh: np.ndarray, summed: int) -> np.ndarray:
    """Grey serves as all three colours, and their mean as grey. Alpha keeps its fresh values.

    An axis that differs begins with the colours. In a detail stage, feature maps follow them. `summed` is the axis of a
    kernel's inputs, from the end.
    """
    for axis, (before, after) in enumerate(zip(old.shape, fresh.shape, strict=True)):
        if before != after and after - before in _COLOURS:
            had, has = _COLOURS[after - before]
            colours, features = np.split(old, [had], axis)
            colours = colours.mean(axis, keepdims=True) if has == 1 else colours.repeat(3 // had, axis)
            if old.ndim > 1 and axis == old.ndim + summed:
                colours = colours * (had / min(has, 3))
            old = np.concatenate([colours, fresh.take(range(3, has), axis), features], axis)
    if old.shape != fresh.shape:
        raise UserError("The networks that it starts from have other sizes than their settings give.")
    return old
