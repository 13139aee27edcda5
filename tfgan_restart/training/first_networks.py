"""Where a run's networks come from: a model, the user or another run."""

import math
from typing import Any

import keras
import tensorflow as tf

from tfgan_restart.data.framing import format_size
from tfgan_restart.errors import UserError, option
from tfgan_restart.hardware import check_memory
from tfgan_restart.models.contract import latent_size_of
from tfgan_restart.models.networks.blueprint import Blueprint, Pair
from tfgan_restart.runs.checkpoints import load_last
from tfgan_restart.runs.folder import Run
from tfgan_restart.runs.stored_networks import ROLES, Networks, read_network
from tfgan_restart.settings.schema import Settings

# Itself, twice in plain form, its gradient, average and two moments, and a checkpoint's copies of five of those.
_COPIES_OF_A_WEIGHT = 12


def settings_for(own: Networks, chosen: dict[str, Any]) -> dict[str, Any]:
    """`chosen` with the sizes that the user's networks dictate."""
    implied: dict[str, Any] = {}
    if "generator" in own:
        latent_size = latent_size_of(own["generator"]) or chosen.get("latent_size")
        if latent_size is None:
            raise UserError("The generator has no input shape yet. Build it, or pass `latent_size`.")
        implied["latent_size"] = latent_size
        shape = own["generator"](keras.KerasTensor((None, latent_size))).shape
    else:
        shape = getattr(own["discriminator"], "input_shape", ())
    if len(shape) == 4 and all(shape[1:3]):
        implied["image_size"] = format_size(shape[1:3])
    for key, value in implied.items():
        if chosen.get(key, value) != value:
            raise UserError(f"Your networks have {key} = {value}, not {chosen[key]}. Leave the setting out.")
    if chosen.get("precision", "auto") == "auto":  # the user's layers may not be written for mixed precision
        implied["precision"] = "float32"
    return chosen | implied


def first_networks(settings: Settings, image_shape: tuple[int, int, int], own: Networks) -> Networks:
    if settings.init_from is not None:
        parent = Run(settings.init_from)
        state = load_last(parent, ROLES).state
        networks = {role: read_network(parent, role) for role in ROLES}
        for role, network in networks.items():
            network.set_weights(state[role])
        return networks
    if len(own) < len(ROLES):
        if "generator" in own:  # the discriminator follows its channels
            image_shape = own["generator"](keras.KerasTensor((None, settings.latent_size))).shape[1:]
        _check_fits_in_memory(settings, image_shape)
    networks = own if len(own) == len(ROLES) else dict(zip(ROLES, _built_in(settings, image_shape), strict=True)) | own
    return networks


def _built_in(settings: Settings, image_shape: tuple[int, int, int]) -> Pair:
    return Blueprint(image_shape, settings.width, settings.latent_size, settings.seed).build(str(settings.model))


def _check_fits_in_memory(settings: Settings, image_shape: tuple[int, int, int]) -> None:
    with keras.StatelessScope(initialize_variables=False):  # shapes alone
        networks = _built_in(settings, image_shape)
    numbers = _COPIES_OF_A_WEIGHT * sum(network.count_params() for network in networks)
    if not tf.config.get_visible_devices("GPU"):  # a GPU says for itself when it is full
        outputs = keras.tree.flatten([layer.output for network in networks for layer in network.layers])
        numbers += settings.batch_size * sum(math.prod(output.shape[1:]) for output in outputs)
    remedy = f"Lower {option('width')}, {option('latent_size')} or {option('batch_size')}."
    check_memory(4 * numbers, "Training these networks", remedy)
