"""`train`: from settings to a full run folder."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np

from tfgan_restart import own_code
from tfgan_restart.errors import UserError, option
from tfgan_restart.hardware import cluster_role
from tfgan_restart.runs.config import chosen_settings
from tfgan_restart.runs.folder import Run
from tfgan_restart.settings.schema import Keys
from tfgan_restart.startup import start_keras
from tfgan_restart.training.objects import as_settings
from tfgan_restart.training.plan import plan_new, plan_resume

if TYPE_CHECKING:
    import keras

    from tfgan_restart.runs.stored_networks import Networks

_FILLED: "WeakSet[keras.Model]" = WeakSet()


def train(
    out: str | os.PathLike[str] | None = None,
    generator: "keras.Model | None" = None,
    discriminator: "keras.Model | None" = None,
    *,
    resume: bool = False,
    config: str | os.PathLike[str] | None = None,
    keep_weights: bool = False,
    trusted_network: bool = False,
    **settings: Any,
) -> Path:
    """Train a GAN, and return the path of its run folder.

    Args:
        out: The run folder, which must be new or empty. The default is a free name under `runs/`.
        generator: Your own, in place of the model's. It ends up with the averaged weights.
        discriminator: Your own, in place of the model's. It ends up with the trained weights.
        resume: Continue the run in `out`.
        config: A TOML file of settings.
        keep_weights: Go on from networks of your own that an earlier call trained.
        trusted_network: Allow the open port that several workers need.
        **settings: Any setting, by its TOML key (`class_name` for `class`). `data` can be an array, `model`
            a function, and an optimizer, schedule or loss an object.
    """
    array = settings.pop("data") if isinstance(settings.get("data"), np.ndarray) else None
    if cluster_role() is not None and not trusted_network:
        raise UserError(
            "With TF_CONFIG set, TensorFlow opens a port on every network interface, through which anyone could run "
            f"code as you. Unset it, or on a network that you trust, give {option('trusted_network', True)}."
        )
    given = {"generator": generator, "discriminator": discriminator}
    own = {role: network for role, network in given.items() if network is not None}
    if not (resume or keep_weights) and any(network in _FILLED for network in own.values()):
        raise UserError(
            "These networks hold the weights of an earlier run, so this one would not be independent of it. Pass "
            "`model=a_function`, which builds them afresh from the seed, or `keep_weights=True` to go on from them."
        )
    settings, lent = as_settings(settings)
    with own_code.available(None if config is None else Path(config).expanduser(), lent):
        path = _train(out, own, array, resume, chosen_settings(config, settings, own))
    _FILLED.update(own.values())
    return path


def _train(
    out: str | os.PathLike[str] | None, own: "Networks", array: np.ndarray | None, resume: bool, chosen: Keys
) -> Path:
    if own and "init_from" in chosen:
        raise UserError("`init_from` brings its own networks. Give either it or yours.")
    if resume:
        if out is None:
            raise UserError("`resume` needs the run's folder as `out`.")
        plan = plan_resume(Run(out), chosen, array)
    else:
        if own:
            start_keras()
            from tfgan_restart.training.first_networks import settings_for

            chosen = settings_for(own, chosen)
        plan = plan_new(None if out is None else Run(out), chosen, array, own=own)
    if not plan.source.starts_tensorflow:  # TFDS must wait until the devices are set up
        plan.look_at_data()
        _ = plan.data

    start_keras()  # mistakes so far were answered without it
    from tfgan_restart.training.loop import carry_out

    return carry_out(plan, own).path
