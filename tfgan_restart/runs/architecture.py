"""Where a run's networks come from, and how their layers are stored in its folder."""

import json
from collections.abc import Mapping
from typing import Any

import keras

import tfgan_restart.keras_objects  # noqa: F401
from tfgan_restart.data.framing import format_size
from tfgan_restart.errors import UserError, brief
from tfgan_restart.models.blueprint import Blueprint
from tfgan_restart.models.networks import classes_in, latent_size_of
from tfgan_restart.runs.checkpoints import load_last
from tfgan_restart.runs.folder import Run
from tfgan_restart.runs.settings import Settings
from tfgan_restart.storage import atomic_write

ROLES = ("generator", "discriminator")

Networks = dict[str, keras.Model]  # by role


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


def write_networks(run: Run, networks: Mapping[str, keras.Model]) -> None:
    """With its layers stored, a run opens whatever later releases do to the built-in models."""
    for role, network in networks.items():
        with atomic_write(run.network_file(role)) as file:
            file.write(network.to_json().encode())


def read_network(run: Run, role: str, like: keras.Model | None = None) -> keras.Model:
    """The layers, with fresh weights. `like` lends the classes of a user's network."""
    path = run.network_file(role)
    try:
        return keras.models.model_from_json(path.read_text(), custom_objects=classes_in(like) if like else None)
    except (FileNotFoundError, json.JSONDecodeError) as error:
        raise UserError(f"{path} is missing or damaged. Restore it from a copy of the run.") from error
    except (TypeError, ValueError) as error:
        raise UserError(
            f"The {role} of {run.path} uses classes of your own ({brief(error)}). Open the run from Python, "
            "after registering them with keras.saving.register_keras_serializable."
        ) from error
