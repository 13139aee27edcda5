"""Which devices train, in what precision, under which strategy."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import tensorflow as tf

from tfgan_restart.errors import UserError, option
from tfgan_restart.hardware import cluster_role, cpu_has_bfloat16, usable_cores
from tfgan_restart.settings.schema import Keys, Settings

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Devices:
    strategy: tf.distribute.Strategy
    choices: Keys  # the settings that the hardware decided
    kind: str
    xla: bool

    def __str__(self) -> str:
        count = self.strategy.num_replicas_in_sync
        return f"{self.kind if count == 1 else f'{count} {self.kind} replicas'}, {self.choices['precision']}"


def open_devices(settings: Settings) -> Devices:
    """Must come before TensorFlow's first operation, unless the defaults will do."""
    gpus = tf.config.get_visible_devices("GPU")
    in_cluster = cluster_role() is not None
    replicas = settings.replicas or len(gpus) or 1
    if gpus and replicas > len(gpus):
        raise UserError(
            f"{replicas} replicas need as many GPUs, and {len(gpus)} are visible. Lower {option('replicas')}."
        )
    if in_cluster and replicas != (len(gpus) or 1):
        raise UserError(
            f"With TF_CONFIG, a worker uses every visible GPU or else one CPU device. "
            f"Give {option('replicas', len(gpus) or 1)}."
        )
    alone = replicas == 1 and not in_cluster
    xla = settings.xla == "on" or (settings.xla == "auto" and alone and bool(gpus))
    if xla and not alone:
        raise UserError(f"XLA cannot compile an update that spans replicas. Give {option('xla', 'off')}.")

    threads = _set_threads(settings.threads)
    if gpus:
        _grow_memory(gpus)
    elif replicas > 1:
        _split_cpu(replicas)
    kind = "GPU" if gpus else "CPU"
    if in_cluster:
        strategy = _cluster_strategy()
    elif xla:  # mirroring steps out of the replica to apply gradients, which a compiled function cannot
        strategy = tf.distribute.get_strategy()
    else:
        strategy = mirrored_strategy(tuple(f"/{kind}:{index}" for index in range(replicas)))

    native = all(map(_gpu_has_bfloat16, gpus[:replicas])) if gpus else cpu_has_bfloat16()
    precision = settings.precision
    if precision == "auto":
        precision = "bfloat16" if native else "float32"
    elif precision == "bfloat16" and not native:  # as after moving a run to an older machine
        logger.warning(
            "This %s seems to lack bfloat16, so %s should be far faster.", kind, option("precision", "float32")
        )
    # An automatic choice of XLA stays automatic, so that the run resumes on other hardware.
    chosen = {"replicas": replicas, "threads": threads, "precision": precision}
    return Devices(strategy, chosen, kind, xla)


# A second strategy over the same devices would clash with the first one's collective operations.
@cache
def mirrored_strategy(devices: tuple[str, ...]) -> tf.distribute.Strategy:
    return tf.distribute.MirroredStrategy(list(devices))


@cache
def _cluster_strategy() -> tf.distribute.Strategy:
    return tf.distribute.MultiWorkerMirroredStrategy()


def _set_threads(wanted: int | None) -> int:
    """Sums round differently with another count, so a run records it and resumes with the same."""
    current = tf.config.threading.get_intra_op_parallelism_threads() or usable_cores()
    wanted = wanted or current
    try:
        tf.config.threading.set_intra_op_parallelism_threads(wanted)
    except RuntimeError:
        if wanted != current:
            raise _too_late(f"threads={wanted}", f"threads={current}") from None
    return wanted


def _split_cpu(count: int) -> None:
    cpu = tf.config.list_physical_devices("CPU")[0]
    existing = len(tf.config.get_logical_device_configuration(cpu) or [cpu])
    if existing < count:
        try:
            tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * count)
        except RuntimeError:
            raise _too_late(f"replicas={count}", f"replicas={existing}") from None


def _too_late(wanted: str, possible: str) -> UserError:
    return UserError(f"TensorFlow has already started, so {wanted} cannot be set. Use a new process, or {possible}.")


def _grow_memory(gpus: list[tf.config.PhysicalDevice]) -> None:
    # Once TensorFlow has started, or where the user gave limits, their choice stands.
    with suppress(RuntimeError, ValueError):
        for gpu in gpus:
            tf.config.experimental.set_memory_growth(gpu, True)


def _gpu_has_bfloat16(gpu: tf.config.PhysicalDevice) -> bool:
    return tf.config.experimental.get_device_details(gpu).get("compute_capability", (0, 0)) >= (8, 0)
