"""One process's work on a run: set up, step until the end or a stop, and leave it resumable."""

import logging
import math
from contextlib import ExitStack

import tensorflow as tf

from tfgan_restart import progress
from tfgan_restart.errors import TrainingStopped, UserError, brief
from tfgan_restart.hardware import cluster_role
from tfgan_restart.runs.architecture import ROLES, Networks, first_networks, read_network, write_networks
from tfgan_restart.runs.checkpoints import load_last
from tfgan_restart.runs.devices import open_devices
from tfgan_restart.runs.folder import Config, Run
from tfgan_restart.runs.monitoring import plan_monitoring
from tfgan_restart.runs.planning import Plan
from tfgan_restart.runs.players import players
from tfgan_restart.runs.recorder import Recorder, diverged
from tfgan_restart.runs.settings import Settings
from tfgan_restart.runs.signals import StopRequest
from tfgan_restart.runs.trainer import Trainer
from tfgan_restart.storage import claim_folder

# Settings in which the machines of one job may differ.
_LOCAL = {"data", "init_from", "features_path", "threads", "monitor_every"}

logger = logging.getLogger(__name__)


def carry_out(plan: Plan, own: Networks) -> Run:
    role = cluster_role()
    writes = role != "worker"
    with ExitStack() as stack:
        run = plan.run or Run(plan.default_path)
        if plan.resumed and writes:
            stack.enter_context(run.writing())
        devices = open_devices(plan.settings)
        settings, images = plan.settled(devices.settings), plan.data.images
        if plan.resumed:
            networks = {name: read_network(run, name, own.get(name)) for name in ROLES}
        else:
            networks = first_networks(settings, images.shape[1:], own)
        if settings.minutes is not None:  # timed on a spare trainer, since a schedule's period depends on the result
            pace = Trainer(settings, devices, networks, images).lasting_pace()
            settings = plan.settled(plan.paced(devices.settings, pace))
            logger.info("At %.0f ms a step, there is time for %s steps.", 1000 * pace, f"{settings.steps:,}")
        for player in players(settings):
            if warning := player.check_rates():
                logger.warning("Warning: %s", warning)

        trainer = Trainer(settings, devices, networks, images)
        seconds = _restore(run, trainer, settings, plan.resumed.settings.steps) if plan.resumed else 0.0
        if role is not None:
            _check_workers_agree(trainer, settings, plan.data.fingerprint)
        monitor = plan_monitoring(settings, trainer, images, required="monitor_every" in plan.chosen, chief=writes)
        if settings.monitor_every is None:
            settings = settings.replace(monitor_every=monitor.every if monitor else 0)

        stop = stack.enter_context(StopRequest())
        recorder = None
        if writes:
            if not plan.resumed:
                run = plan.run or Run(claim_folder(plan.default_path))
                stack.enter_context(run.writing())
                run.check_vacant()  # again, now that nobody else can write
                write_networks(run, networks)
            config = Config(settings, plan.data.fingerprint, len(images))
            recorder = stack.enter_context(Recorder(run, config, trainer, monitor, images, seconds))
            logger.info(
                "Training %s on %s images of %s px (%s) in %s",
                *(settings.model, f"{len(images):,}", settings.image_size, devices, run.path),
            )
        _loop(run, trainer, recorder, settings.steps, stop)

    for name, network in own.items():
        if name == "generator":
            trainer.gan.averaged_generator(into=network)
        else:
            network.set_weights(trainer.gan.discriminator.get_weights())
    return run


def _loop(run: Run, trainer: Trainer, recorder: Recorder | None, steps: int, stop: StopRequest) -> None:
    stopping = False
    with progress.bar("Training" if recorder else None, steps, "step", initial=trainer.step) as bar:
        while trainer.step < steps and not stopping:
            try:
                row, stopping = trainer.advance(want_stop=stop.signal is not None)
            except tf.errors.ResourceExhaustedError as error:
                raise TrainingStopped("The device ran out of memory. Lower --batch-size or --width.") from error
            except tf.errors.OpError as error:
                if cluster_role() is None:
                    raise
                raise TrainingStopped(
                    f"Lost touch with another worker ({brief(error)}). Start all of them again with: "
                    f"{run.command('train --resume')}"
                ) from error
            if not all(map(math.isfinite, row.values())):
                raise diverged(run, trainer.step)
            if recorder is not None:
                recorder.record(row, stopping)
                bar.set_postfix_str(recorder.summary(row), refresh=False)
            bar.update()
    if trainer.step < steps:
        message = f"Stopped and saved at step {trainer.step}. To go on: {run.command('train --resume')}"
        raise TrainingStopped(message, stop.exit_code)


def _restore(run: Run, trainer: Trainer, settings: Settings, planned_steps: int) -> float:
    """Bring the trainer to the last checkpoint, and return the training time up to it."""
    checkpoint = load_last(run)
    if settings.steps < checkpoint.step:
        raise UserError(f"{run.path} is already at step {checkpoint.step}. --steps is the total, so give more.")
    trainer.restore(checkpoint.step, checkpoint.state)
    if checkpoint.step == settings.steps:
        logger.info("%s has finished its %d steps. A larger --steps extends it.", run.path, settings.steps)
    else:
        logger.info("Resuming at step %d of %d.", checkpoint.step, settings.steps)
    if settings.steps > planned_steps:
        spans = [(player.name, player.rates(planned_steps)) for player in players(settings)]
        logger.info(
            "The schedules go on as they were. After step %d, %s.",
            planned_steps,
            " and ".join(f"the {name}'s rate is {_span(rates.min(), rates.max())}" for name, rates in spans),
        )
    return checkpoint.seconds


def _span(low: float, high: float) -> str:
    return f"{low:.3g}" if low == high else f"between {low:.3g} and {high:.3g}"


def _check_workers_agree(trainer: Trainer, settings: Settings, fingerprint: str) -> None:
    shared = {key: value for key, value in settings.as_keys().items() if key not in _LOCAL}
    if not trainer.all_workers_have(repr((shared, fingerprint, trainer.step, settings.monitor_every is None))):
        raise UserError(
            "The workers differ in their settings, precision, data or checkpoint. Give each the same command, "
            "and a run folder that all can read."
        )
