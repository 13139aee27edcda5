"""Where a run's networks come from: a model, the user or another run."""

from typing import Any

import keras

from tfgan_restart.data.framing import format_size
from tfgan_restart.errors import UserError
from tfgan_restart.models.contract import latent_size_of
from tfgan_restart.models.networks.blueprint import Blueprint
from tfgan_restart.runs.checkpoints import load_last
from tfgan_restart.runs.folder import Run
from tfgan_restart.runs.stored_networks import ROLES, Networks, read_network
from tfgan_restart.settings.schema import Settings


def settings_for(own: Networks, chosen: dict[str, Any]) -> dict[str, Any]:
    """`chosen` with the sizes that the user's networks dictate."""
    implied: dict[str, Any] = {}
    if "generator" in own:
        latent_size = latent_size_of(own["generator"]) or chosen.get("latent_size")
        if latent_size is None:
            raise UserError("The generator has no input shape yet. Build it, or pass `latent_size`.")
        implied["latent_size"] = latent_size
        shape = own["generator"](keras.KerasTensor((2, latent_size))).shape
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
    if len(own) == len(ROLES):
        return own
    if "generator" in own:  # the discriminator follows its channels
        image_shape = own["generator"](keras.KerasTensor((2, settings.latent_size))).shape[1:]
    blueprint = Blueprint(image_shape, settings.width, settings.latent_size, settings.seed)
    return dict(zip(ROLES, blueprint.build(settings.model), strict=True)) | own
