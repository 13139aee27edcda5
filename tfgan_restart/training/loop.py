"""One process's work on a run: set up, step until the end or a stop, and leave it resumable."""

import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import tensorflow as tf

from tfgan_restart import progress
from tfgan_restart.data.framing import format_size
from tfgan_restart.errors import TrainingStopped, UserError, brief, option
from tfgan_restart.hardware import cluster_role
from tfgan_restart.own_code import is_own
from tfgan_restart.runs.checkpoints import load_last
from tfgan_restart.runs.folder import Run
from tfgan_restart.runs.stored_networks import ROLES, Networks, read_network, write_networks
from tfgan_restart.settings.schema import Settings, Tag, own_parts
from tfgan_restart.startup import true_float32
from tfgan_restart.storage import claim_folder
from tfgan_restart.training.devices import Devices, open_devices
from tfgan_restart.training.first_networks import first_networks
from tfgan_restart.training.monitoring import plan_monitoring
from tfgan_restart.training.optimizers import players
from tfgan_restart.training.plan import Plan
from tfgan_restart.training.recording import Recorder, diverged
from tfgan_restart.training.signals import StopRequest
from tfgan_restart.training.step import Stepper

logger = logging.getLogger(__name__)


def carry_out(plan: Plan, own: Networks) -> Run:
    role = cluster_role()
    writes = role != "worker"
    with ExitStack() as stack:
        stack.enter_context(_failures_explained(plan))
        if plan.run and plan.resumed and writes:
            stack.enter_context(plan.run.writing())
        devices = open_devices(plan.settings)
        plan.fit_to(devices.kind, devices.strategy.num_replicas_in_sync, devices.choices)
        run = plan.run or Run(plan.default_path)
        if plan.settings.precision == "float32":
            stack.enter_context(true_float32())
        settings, images = plan.settled(plan.settings), plan.data.images
        networks = (
            _stored_networks(run, plan, own)
            if plan.resumed
            else first_networks(settings, plan.space, images.shape[1:], own)
        )
        stepper = None
        if settings.minutes is not None:
            stepper = Stepper(settings, devices, networks, plan)
            settings = _lasting_the_minutes(plan, stepper.lasting_pace())
            if {settings.g_schedule, settings.d_schedule} != {"constant"} or own_parts(settings.as_keys()):
                stepper = None  # these can depend on the length, so the step is traced again
        for player in players(settings):
            if warning := player.check_rates():
                logger.warning("Warning: %s", warning)

        stepper = stepper or Stepper(settings, devices, networks, plan)
        if (own or is_own(settings.model)) and not plan.resumed:
            stepper.gan.check_can_learn()
        seconds = _restore(run, stepper, settings, plan.resumed.settings.steps) if plan.resumed else 0.0
        if role is not None:
            _check_workers_agree(stepper, settings, plan.data.fingerprint)
        monitor = plan_monitoring(settings, stepper, images, required="monitor_every" in plan.chosen, chief=writes)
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
            config = plan.config(settings)
            recorder = stack.enter_context(Recorder(run, config, stepper, monitor, plan.data, seconds))
            _announce(run, plan, devices)
        _loop(run, stepper, recorder, settings.steps, stop)

    for name, network in own.items():
        if name == "generator":
            stepper.gan.averaged_generator(into=network)
        else:
            network.set_weights(stepper.gan.discriminator.get_weights())
    return run


def _lasting_the_minutes(plan: Plan, pace: float) -> Settings:
    settings = plan.settled(plan.paced(plan.settings, pace))
    logger.info(
        "This should take about %g minutes: %s steps of %.0f ms. %s sets another length.",
        plan.settings.minutes,
        f"{settings.steps:,}",
        1000 * pace,
        option("minutes"),
    )
    return settings


def _stored_networks(run: Run, plan: Plan, own: Networks) -> Networks:
    """The user's own networks, or their function, lend the classes that they use."""
    if is_own(plan.settings.model):
        own = first_networks(plan.settings.replace(init_from=None), plan.space, plan.data.images.shape[1:], own)
    return {name: read_network(run, name, own.get(name)) for name in ROLES}


def _announce(run: Run, plan: Plan, devices: Devices) -> None:
    settings, count, classes = plan.settings, len(plan.data.images), len(plan.data.class_counts())
    model = f"{settings.model} of width {settings.width}" if settings.model else "your networks"
    data = f"{count:,} images of {format_size(settings.image_size)} px"
    logger.info("Training %s on %s (%s, batch %d) in %s", model, data, devices, settings.batch_size, run.path)
    if 1 < classes < count and not (settings.conditional or plan.resumed):
        logger.info(
            "The images are in %d classes. With %s, you could ask for one.", classes, option("conditional", True)
        )


def _loop(run: Run, stepper: Stepper, recorder: Recorder | None, steps: int, stop: StopRequest) -> None:
    stopping = False
    with progress.bar("Training" if recorder else None, steps, "step", initial=stepper.step) as bar:
        while stepper.step < steps and not stopping:
            row, stopping = stepper.advance(want_stop=stop.signal is not None)
            if not all(map(math.isfinite, row.values())):
                raise diverged(run, stepper.step)
            if recorder is not None:
                recorder.record(row, stopping)
                bar.set_postfix_str(recorder.summary(row), refresh=False)
            bar.update()
    if stepper.step < steps:
        message = f"Stopped and saved at step {stepper.step}. To go on: {run.resume_command()}"
        raise TrainingStopped(message, stop.exit_code)


@contextmanager
def _failures_explained(plan: Plan) -> Iterator[None]:
    try:
        yield
    except (tf.errors.ResourceExhaustedError, MemoryError) as error:
        raise TrainingStopped(f"Memory ran out. Lower {option('batch_size')} or {option('width')}.") from error
    except tf.errors.OpError as error:
        if cluster_role() is None or isinstance(error, tf.errors.InvalidArgumentError | tf.errors.UnimplementedError):
            raise TrainingStopped(f"TensorFlow failed: {brief(error)}. Any checkpoint is intact.") from error
        run = plan.run or Run(plan.default_path)
        raise TrainingStopped(
            f"Lost touch with another worker ({brief(error)}). Start all of them again with: {run.resume_command()}"
        ) from error


def _restore(run: Run, stepper: Stepper, settings: Settings, planned_steps: int) -> float:
    """Bring the stepper to the last checkpoint, and return the training time up to it."""
    checkpoint = load_last(run)
    if settings.steps < checkpoint.step:
        raise UserError(
            f"{run.path} is already at step {checkpoint.step}. {option('steps')} is the total, so give more."
        )
    stepper.restore(checkpoint.step, checkpoint.state)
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


def _check_workers_agree(stepper: Stepper, settings: Settings, fingerprint: str) -> None:
    shared = settings.as_keys(without=Tag.LOCAL)
    if not stepper.all_workers_have(repr((shared, fingerprint, stepper.step, settings.monitor_every is None))):
        raise UserError(
            "The workers differ in their settings, precision, data or checkpoint. Give each the same command, "
            "and a run folder that all can read."
        )
