"""Where a run's networks come from: a model, the user or another run."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfgan_restart.data.framing import format_size
from tfgan_restart.errors import UserError, brief, option
from tfgan_restart.hardware import check_memory
from tfgan_restart.models.catalog import MODELS
from tfgan_restart.models.contract import image_shape_of, latent_size_of, takes_labels
from tfgan_restart.models.inputs import InputSpace
from tfgan_restart.models.networks.blueprint import EXTRA, Blueprint
from tfgan_restart.runs.checkpoints import load_last
from tfgan_restart.runs.exports import KERAS_FILE, About, is_saved_model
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
        space = InputSpace(latent_size, {"0": 1} if takes_labels(own["generator"]) else {})
        shape: Any = (None, *image_shape_of(own["generator"], space))
        implied["conditional"] = bool(space.classes)
    else:
        shape = getattr(own["discriminator"], "input_shape", ())
        shape = shape[0] if isinstance(shape, list) else shape
    if len(shape) == 4 and all(shape[1:3]):
        implied["image_size"] = format_size(shape[1:3])
    if len(shape) == 4 and shape[3] == 4:
        chosen, implied["transparency"] = (
            {k: v for k, v in chosen.items() if (k, v) != ("transparency", "auto")},
            "keep",
        )
    for key, value in implied.items():
        if chosen.get(key, value) != value:
            raise UserError(f"Your networks have {key} = {value}, not {chosen[key]}. Leave the setting out.")
    if chosen.get("precision", "auto") == "auto":  # the user's layers may not be written for mixed precision
        implied["precision"] = "float32"
    return chosen | implied


def first_networks(settings: Settings, space: InputSpace, image_shape: tuple[int, int, int], own: Networks) -> Networks:
    trained, their_classes = ({}, {}) if settings.init_from is None else _trained(Path(settings.init_from))
    same_classes = list(their_classes) == list(space.classes)
    networks = own | (trained if same_classes else {})
    if generator := (own | trained).get("generator"):  # a new network follows its channels
        image_shape = image_shape_of(
            generator, InputSpace(settings.latent_size, their_classes if trained else space.classes)
        )
    if len(networks) == len(ROLES):
        return networks
    if settings.model is None:
        raise UserError(f"{settings.init_from} has networks of its own, which fit only the classes that it had.")
    blueprint = Blueprint(image_shape, settings.width, settings.latent_size, settings.seed, len(space.classes))
    if settings.model in MODELS:
        _check_fits_in_memory(settings, blueprint)
    fresh = dict(zip(ROLES, blueprint.build(settings.model, settings.model_args), strict=True))
    for role in trained.keys() - networks.keys():
        _take_over(trained[role], list(their_classes), fresh[role], list(space.classes))
    return fresh | networks


def exported_generator(folder: Path) -> keras.Model:
    try:
        return keras.saving.load_model(folder / KERAS_FILE, compile=False)
    except (TypeError, ValueError, OSError) as error:
        raise UserError(f"{folder / KERAS_FILE} cannot be loaded ({brief(error)}). Export it again.") from error


def _trained(parent: Path) -> tuple[Networks, dict[str, int]]:
    if is_saved_model(parent):
        return {"generator": exported_generator(parent)}, About.read(parent).classes
    run = Run(parent)
    state, networks = load_last(run, ROLES).state, {role: read_network(run, role) for role in ROLES}
    for role, network in networks.items():
        network.set_weights(state[role])
    return networks, run.read_config().classes


def _take_over(old: keras.Model, old_classes: list[str], new: keras.Model, classes: list[str]) -> None:
    """Every weight but the classes' own. A class keeps those if it was there, and otherwise starts from their mean."""
    known = {layer.name for layer in old.layers}
    added = [layer for layer in new.layers if layer.name.startswith(EXTRA) and layer.name not in known]
    for weight in (weight for layer in added for weight in layer.trainable_weights):
        weight.assign(np.zeros(weight.shape))

    def parts(network: keras.Model, by_class: bool) -> list[keras.Variable]:
        chosen = [layer for layer in network.layers if isinstance(layer, keras.layers.Embedding) == by_class]
        chosen = [layer for layer in chosen if layer not in added]
        # In the order in which they were made, since labels change the order of a network's layers.
        chosen.sort(key=lambda layer: (EXTRA in layer.name, type(layer).__name__, len(layer.name), layer.name))
        return [weight for layer in chosen for weight in layer.weights]

    theirs, ours = parts(old, by_class=False), parts(new, by_class=False)
    if [weight.shape for weight in theirs] != [weight.shape for weight in ours]:
        raise UserError(f"The {new.name} that it starts from is not our model's, so its classes cannot change.")
    for source, target in zip(theirs, ours, strict=True):
        target.assign(source)
    for source, target in zip(parts(old, by_class=True), parts(new, by_class=True), strict=False):
        rows = dict(zip(old_classes, source.numpy(), strict=True))
        target.assign(np.stack([rows.get(name, source.numpy().mean(axis=0)) for name in classes]))


def _check_fits_in_memory(settings: Settings, blueprint: Blueprint) -> None:
    with keras.StatelessScope(initialize_variables=False):  # shapes alone
        networks = replace(blueprint).build(str(settings.model))
    numbers = _COPIES_OF_A_WEIGHT * sum(network.count_params() for network in networks)
    if not tf.config.get_visible_devices("GPU"):  # a GPU says for itself when it is full
        outputs = keras.tree.flatten([layer.output for network in networks for layer in network.layers])
        numbers += settings.batch_size * sum(math.prod(output.shape[1:]) for output in outputs)
    remedy = f"Lower {option('width')}, {option('latent_size')} or {option('batch_size')}."
    check_memory(4 * numbers, "Training these networks", remedy)
