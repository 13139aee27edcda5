"""One process's work on a run: set up, step until the end or a stop, and leave it resumable."""

import logging
import math
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import keras
import tensorflow as tf

from tfgan_restart import progress
from tfgan_restart.data.framing import format_size
from tfgan_restart.errors import TrainingStopped, UserError, brief, option
from tfgan_restart.inference.diagnosing import lineage_after
from tfgan_restart.models.model import Model
from tfgan_restart.runs.checkpoints import load_last
from tfgan_restart.runs.diagnostics import Ancestor
from tfgan_restart.runs.folder import Run
from tfgan_restart.runs.stored_networks import ROLES, Networks, write_networks
from tfgan_restart.settings.schema import Settings, Tag, own_parts
from tfgan_restart.support.files import claim_folder
from tfgan_restart.support.hardware import cluster_role
from tfgan_restart.support.startup import true_float32
from tfgan_restart.training.devices import note_idle_gpus
from tfgan_restart.training.first_model import first_model
from tfgan_restart.training.keras_callbacks import Epochs, check_callbacks
from tfgan_restart.training.monitoring import plan_monitoring
from tfgan_restart.training.optimizers import players
from tfgan_restart.training.plan import Plan
from tfgan_restart.training.recording import Recorder, diverged
from tfgan_restart.training.signals import StopRequest
from tfgan_restart.training.trainer import Trainer

logger = logging.getLogger(__name__)


def carry_out(
    plan: Plan, own: Networks, ancestors: list[Ancestor], callbacks: Sequence[keras.callbacks.Callback]
) -> Run:
    """Train. `ancestors` are those of the user's `own` networks, where an earlier run filled them."""
    check_callbacks(callbacks)
    writes, run = cluster_role() != "worker", plan.run or Run(plan.default_path)
    with ExitStack() as stack:
        stack.enter_context(_failures_explained(run))
        if plan.resumed and writes:
            stack.enter_context(run.writing())
        if plan.settings.precision == "float32":
            stack.enter_context(true_float32())
        model = first_model(plan, own)
        if plan.settings.init_from and not plan.resumed:
            ancestors = lineage_after(Path(plan.settings.init_from))
        minutes = plan.settings.minutes
        plan, trainer = _trainer_and_length(plan, model)
        seconds = _restore(run, trainer, plan.settings, plan.resumed.settings.steps) if plan.resumed else 0.0
        if cluster_role() is not None:
            _check_workers_agree(trainer, plan.settings, plan.data.fingerprint)
        monitor = plan_monitoring(plan, trainer, minutes, chief=writes)
        if plan.settings.monitor_every is None:
            fitted = {"monitor_every": monitor.every, "monitor_samples": monitor.samples} if monitor else {}
            plan = plan.knowing(monitoring={"monitor_every": 0} | fitted)

        stop, recorder = stack.enter_context(StopRequest()), None
        if writes:
            config = plan.config(ancestors)
            if not plan.resumed:
                run = plan.run or Run(claim_folder(plan.default_path))
                stack.enter_context(run.writing())
                run.check_vacant()  # again, now that nobody else can write
                write_networks(run, {role: getattr(model, role) for role in ROLES})
            recorder = stack.enter_context(Recorder(run, config, trainer, monitor, plan.data, seconds))
            _announce(run, plan, trainer)
        epochs = stack.enter_context(Epochs(callbacks if writes else (), trainer, plan.settings.steps))
        _loop(run, trainer, recorder, epochs, plan.settings.steps, stop)

    if "generator" in own:
        trainer.gan.averaged_generator(into=own["generator"])
    if "discriminator" in own:
        own["discriminator"].set_weights(trainer.gan.discriminator.get_weights())
    return run


def _trainer_and_length(plan: Plan, model: Model) -> tuple[Plan, Trainer]:
    """The trainer, and the plan with steps in place of minutes, so that the run repeats and resumes as any other."""
    trainer = None
    if minutes := plan.settings.minutes:
        (trainer := Trainer(plan, model)).compile()
        plan = plan.knowing(seconds_per_step=(seconds := trainer.mean_step_time()))
        length = f"about {minutes:g} minutes: {plan.settings.steps:,} steps of {1000 * seconds:.0f} ms"
        logger.info("This should take %s. %s sets another length.", length, option("minutes"))
    settings = plan.settings
    for warning in filter(None, (player.check_rates() for player in players(settings))):
        logger.warning("Warning: %s", warning)
    # Schedules and users' code can depend on the length.
    if trainer is None or {settings.g_schedule, settings.d_schedule} != {"constant"} or own_parts(settings.as_keys()):
        (trainer := Trainer(plan, model)).compile()
    return plan, trainer


def _announce(run: Run, plan: Plan, trainer: Trainer) -> None:
    settings, count, classes = plan.settings, len(plan.data.images), plan.data.class_counts()
    model = f"{settings.model} of width {settings.width}" if settings.model else "your networks"
    model += " with a head start" * (settings.head_start and not settings.init_from)
    data = f"{count:,} images of {format_size(settings.image_size)} px"
    replicas = trainer.gan.distribute_strategy.num_replicas_in_sync
    devices = (
        f"{plan.facts.device if replicas == 1 else f'{replicas} {plan.facts.device} replicas'}, {settings.precision}"
    )
    logger.info("Training %s on %s (%s, batch %d) in %s", model, data, devices, settings.batch_size, run.path)
    note_idle_gpus(plan)
    if settings.conditional:
        logger.info("Its classes: %s", textwrap.shorten(", ".join(f"{k} ({n:,})" for k, n in classes.items()), 200))
    elif 1 < len(classes) < count and not plan.resumed:
        logger.info(
            "The images are in %d classes. With %s, you could ask for one.", len(classes), option("conditional", True)
        )


def _loop(run: Run, trainer: Trainer, recorder: Recorder | None, epochs: Epochs, steps: int, stop: StopRequest) -> None:
    gan, alone, stopping = trainer.gan, cluster_role() is None, False
    with progress.bar("Training" if recorder else None, steps, "step", initial=trainer.step) as bar:
        while trainer.step < steps and not stopping:
            epochs.before_step()
            row, stopping = trainer.advance(want_stop=stop.signal is not None or gan.stop_training)
            if not all(map(math.isfinite, row.values())):
                raise diverged(run, trainer.step)
            epochs.after_step(row)
            stopping |= gan.stop_training and alone  # other workers hear of it within the next step
            if recorder is not None:
                recorder.record(row, stopping)
                bar.set_postfix_str(recorder.summary(row), refresh=False)
            bar.update()
    if trainer.step < steps and not gan.stop_training:
        message = f"Stopped and saved at step {trainer.step}. To go on: {run.resume_command()}"
        raise TrainingStopped(message, stop.exit_code)


@contextmanager
def _failures_explained(run: Run) -> Iterator[None]:
    try:
        yield
    except (tf.errors.ResourceExhaustedError, MemoryError) as error:
        raise TrainingStopped(f"Memory ran out. Lower {option('batch_size')} or {option('width')}.") from error
    except tf.errors.OpError as error:
        if cluster_role() is None or isinstance(error, tf.errors.InvalidArgumentError | tf.errors.UnimplementedError):
            raise TrainingStopped(f"TensorFlow failed: {brief(error)}. Any checkpoint is intact.") from error
        raise TrainingStopped(
            f"Lost touch with another worker ({brief(error)}). Start all of them again with: {run.resume_command()}"
        ) from error


def _restore(run: Run, trainer: Trainer, settings: Settings, planned_steps: int) -> float:
    """Bring the trainer to the last checkpoint, and return the training time up to it."""
    checkpoint = load_last(run)
    if settings.steps < checkpoint.step:
        raise UserError(
            f"{run.path} is already at step {checkpoint.step}. {option('steps')} is the total, so give more."
        )
    trainer.restore(checkpoint.step, checkpoint.state)
    if checkpoint.step == settings.steps:
        logger.info("%s has finished its %d steps. A larger %s extends it.", run.path, settings.steps, option("steps"))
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
    shared = settings.as_keys(without=Tag.LOCAL)
    if not trainer.all_workers_have(repr((shared, fingerprint, trainer.step, settings.monitor_every is None))):
        raise UserError(
            "The workers differ in their settings, precision, data or checkpoint. Give each the same command, "
            "and a run folder that all can read."
        )
