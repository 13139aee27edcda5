"""Where a run's model comes from: its factory, the user's networks, another run, or its own folder."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfgan_restart.data.framing import format_size
from tfgan_restart.errors import UserError, brief, option
from tfgan_restart.models.catalog import MODELS
from tfgan_restart.models.contract import check_are_networks, image_shape_of, latent_size_of, takes_labels
from tfgan_restart.models.inputs import InputSpace
from tfgan_restart.models.model import Model, build_model
from tfgan_restart.models.networks.blueprint import Blueprint
from tfgan_restart.models.networks.detail import base_of
from tfgan_restart.models.transfer import give_head_start, shrink_kernels, transfer
from tfgan_restart.runs.checkpoints import load_last
from tfgan_restart.runs.exports import KERAS_FILE, About, is_saved_model
from tfgan_restart.runs.folder import Run
from tfgan_restart.runs.old_layer_names import layers_by_name
from tfgan_restart.runs.stored_networks import ROLES, Networks, read_network
from tfgan_restart.settings.schema import Settings
from tfgan_restart.support.hardware import check_memory
from tfgan_restart.training.plan import Plan

# Itself, twice in plain form, its gradient, average and two moments, and a checkpoint's copies of five of those.
_COPIES_OF_A_WEIGHT = 12


def settings_for(own: Networks, chosen: dict[str, Any]) -> dict[str, Any]:
    """`chosen` with the sizes that the user's networks dictate."""
    check_are_networks(own)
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
        implied["transparency"] = "keep"
    for key, value in implied.items():
        if chosen.get(key, value) not in (value, "auto"):
            raise UserError(f"Your networks have {key} = {value}, not {chosen[key]}. Leave the setting out.")
    if chosen.get("precision", "auto") == "auto":  # the user's layers may not be written for mixed precision
        implied["precision"] = "float32"
    return chosen | implied


def first_model(plan: Plan, own: Mapping[str, keras.Model] = {}) -> Model:
    """The model that a run begins with. A resumed run's has its stored layers, and gets its weights later."""
    settings, space, shape = plan.settings, plan.space, plan.data.images.shape[1:]
    parent, their_classes = _trained(Path(settings.init_from)) if settings.init_from and not plan.resumed else ({}, {})
    fits, grows = list(their_classes) == list(space.classes), False
    if generator := {**own, **parent}.get("generator"):
        theirs = image_shape_of(generator, InputSpace(settings.latent_size, their_classes if parent else space.classes))
        ours = settings.model in MODELS and not plan.facts.own_networks  # and so it can gain colours and pixels
        shape = (*shape[:2], max(shape[2], theirs[2])) if ours else theirs
        fits, grows = fits and shape == theirs, shape[:2] != theirs[:2]
    networks, backbone = {**own, **(parent if fits else {})}, None
    if settings.model is not None:
        blueprint = Blueprint(
            shape, settings.width, settings.latent_size, settings.seed, len(space.classes), settings.doublings
        )
        if settings.model in MODELS and not plan.resumed:
            _check_fits_in_memory(settings, blueprint)
        fresh = build_model(settings.model, blueprint, settings.model_args)
        for role in parent.keys() - networks.keys():
            new = getattr(fresh, role)
            transfer(layers_by_name(parent[role], new, blueprint.names), list(their_classes), new, list(space.classes))
        if settings.head_start and not settings.init_from and not plan.resumed:
            give_head_start(fresh.generator, list(space.classes))
        networks = {role: networks.get(role, getattr(fresh, role)) for role in ROLES}
        backbone = None if "discriminator" in plan.facts.own_networks else fresh.backbone
        for role in parent if backbone and not grows else ():  # a run that grows should hold on to what it knows
            shrink_kernels(networks[role])
    if plan.run and plan.resumed:  # the user's own networks, or their function, lend the classes that they use
        networks = {role: read_network(plan.run, role, networks.get(role)) for role in ROLES}
    if not networks:
        raise UserError(f"{settings.init_from} has networks of its own, which fit only the classes that it had.")
    return Model(networks["generator"], networks["discriminator"], backbone)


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


def _check_fits_in_memory(settings: Settings, blueprint: Blueprint) -> None:
    with keras.StatelessScope(initialize_variables=False):  # shapes alone
        model = build_model(str(settings.model), replace(blueprint))
    networks = model.generator, model.discriminator
    numbers = _COPIES_OF_A_WEIGHT * sum(network.count_params() for network in networks)
    if not tf.config.get_visible_devices("GPU"):  # a GPU says for itself when it is full
        outputs = keras.tree.flatten([layer.output for network in map(base_of, networks) for layer in network.layers])
        numbers += settings.batch_size * sum(math.prod(output.shape[1:]) for output in outputs)
    remedy = f"Lower {option('width')}, {option('latent_size')} or {option('batch_size')}."
    check_memory(4 * numbers, "Training these networks", remedy)
