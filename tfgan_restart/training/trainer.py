"""The GAN on its devices: its traced step, and the state that a checkpoint holds."""

import logging
import time
import timeit
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfgan_restart.errors import UserError, brief, option
from tfgan_restart.models.cloning import copy_of
from tfgan_restart.models.gan import LOSS_NAMES
from tfgan_restart.models.model import Model
from tfgan_restart.runs.checkpoints import State
from tfgan_restart.support.private_api import sums_in_a_fixed_order
from tfgan_restart.training.compiling import compiled_gan
from tfgan_restart.training.devices import strategy_for, uses_xla
from tfgan_restart.training.plan import Plan

_PROBE_STEPS = 4
_TIMING_SECONDS = 3

logger = logging.getLogger(__name__)


class Trainer:
    def __init__(self, plan: Plan, model: Model) -> None:
        settings, self.batches = plan.settings, plan.batches
        self.sampled = copy_of(model.generator)  # plain float32, outside the strategy
        self._strategy, self._xla, self._xla_is_ours = strategy_for(plan), uses_xla(plan), settings.xla == "auto"
        self.gan = compiled_gan(plan, model, self._strategy)
        self._optimizers = {"d": self.gan.d_optimizer, "g": self.gan.g_optimizer}
        self._logged = {
            f"{player}_{name}": variable
            for player, optimizer in self._optimizers.items()
            for name, variable in getattr(optimizer, "logged", {}).items()
        }
        self._shares = [] if self.gan.augment_share is None else [self.gan.augment_share]
        self._summed = [*LOSS_NAMES, *(["d_lead"] if self._shares else [])]
        self.columns = [*self._summed, "d_rate", "g_rate", *(share.name for share in self._shares)]
        if taken := set(self.columns) & self._logged.keys():
            raise UserError(f"An optimizer logs {min(taken)}, which is a column of ours. Rename it.")
        self.columns += self._logged
        self.step = 0
        self._trace()

    @sums_in_a_fixed_order()
    def _trace(self) -> None:
        """Trace a graph with the R1 penalty and one without, since replicas cannot meet within a `tf.cond`."""
        gan, specs = self.gan, [tf.TensorSpec(part.shape, part.dtype) for part in (*self.batches.at(0), np.float32(0))]
        take_step = tf.function(gan.take_step, jit_compile=True, autograph=False) if self._xla else gan.take_step
        self.graphs = {
            r1_steps: tf.function(partial(self._step, take_step, r1_steps), autograph=False).get_concrete_function(
                *specs
            )
            for r1_steps in {gan.r1_steps_at(0), gan.r1_steps_at(1)}
        }

    def compile(self) -> None:
        """Have XLA compile the step now, if it is in use. Where that was our choice and fails, go on without it."""
        if not self._xla:
            return
        logger.info("Compiling the step with XLA, which can take a minute or two.")
        try:
            with self._undone():
                for _ in self.graphs:
                    self.advance()
        except tf.errors.OpError as error:
            if not self._xla_is_ours or isinstance(error, tf.errors.ResourceExhaustedError):
                raise
            logger.warning("Going on with %s, since XLA cannot compile this: %s.", option("xla", "off"), brief(error))
            self._xla = False
            self._trace()

    def advance(self, want_stop: bool = False) -> tuple[dict[str, float], bool]:
        """Take a step. Returns its row of metrics, and whether any worker wants to stop after it."""
        inputs = map(tf.constant, (*self.batches.at(self.step), float(want_stop)))
        with sums_in_a_fixed_order():
            stop, *values = self.graphs[self.gan.r1_steps_at(self.step)](*inputs).numpy().tolist()
        self.step += 1
        return dict(zip(self.columns, values, strict=True)), stop > 0

    def _step(self, take_step: Any, r1_steps: int, images: tf.Tensor, labels: tf.Tensor, stop: tf.Tensor) -> tf.Tensor:
        def rows_of(context: tf.distribute.experimental.ValueContext) -> tuple[tf.Tensor, tf.Tensor]:
            size = images.shape[0] // context.num_replicas_in_sync
            own = slice(context.replica_id_in_sync_group * size, (context.replica_id_in_sync_group + 1) * size)
            return images[own], labels[own]

        def on_replica(images: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
            losses = take_step(images, r1_steps, labels)
            return tf.stack([stop, *(losses[name] for name in self._summed)])

        rows = self._strategy.experimental_distribute_values_from_function(rows_of)
        rates = [optimizer.learning_rate for optimizer in self._optimizers.values()]
        before = [tf.cast(tf.convert_to_tensor(value), tf.float32) for value in rates + self._shares]
        sums = self._strategy.reduce("SUM", self._strategy.run(on_replica, rows), axis=None)
        logged = [tf.cast(tf.convert_to_tensor(variable), tf.float32) for variable in self._logged.values()]
        return tf.concat([sums, tf.stack(before + logged)], axis=0)

    def update_sampled(self) -> None:
        self.gan.averaged_generator(into=self.sampled)

    def state(self) -> State:
        return {part: [variable.numpy() for variable in variables] for part, variables in self._variables().items()}

    def restore(self, step: int, state: State) -> None:
        for part, variables in self._variables().items():
            if [tuple(v.shape) for v in variables] != [array.shape for array in state[part]]:
                raise UserError(f"The checkpoint's {part} does not fit the run's settings. Restore its config.toml.")
            for variable, array in zip(variables, state[part], strict=True):
                variable.assign(array)
        self.gan.step.assign(step)
        self.step = step

    def best_step_time(self) -> float:
        """The seconds of the fastest of a few steps, which are then undone."""
        with self._undone():
            return min(timeit.repeat(self.advance, number=1, repeat=_PROBE_STEPS))

    def mean_step_time(self) -> float:
        """The slowest worker's mean seconds for a step, over a few seconds."""
        with self._undone():
            for _ in range(2):  # each graph is optimised at its first use
                self.advance()
            first, start, stopping = self.step, time.perf_counter(), False
            while not stopping:
                _, stopping = self.advance(want_stop=time.perf_counter() - start > _TIMING_SECONDS)
            return float(self._from_all_workers((time.perf_counter() - start) / (self.step - first)).max())

    @contextmanager
    def _undone(self) -> Iterator[None]:
        step, state = self.step, self.state()
        try:
            yield
        finally:
            self.restore(step, state)

    def all_workers_have(self, text: str) -> bool:
        return len(set(self._from_all_workers(zlib.crc32(text.encode())))) == 1

    def _from_all_workers(self, number: float) -> np.ndarray:
        own = tf.constant([number], tf.float64)
        gathered = tf.function(
            lambda: self._strategy.gather(self._strategy.run(lambda: tf.identity(own)), axis=0), autograph=False
        )
        return gathered().numpy()

    def _variables(self) -> dict[str, list[keras.Variable]]:
        gan = self.gan
        networks = (gan.generator, gan.discriminator)
        weights = {id(weight) for network in networks for weight in network.weights}
        return {
            "generator": gan.generator.weights,
            "discriminator": gan.discriminator.weights,
            "layer_seeds": [v for network in networks for v in network.variables if id(v) not in weights],
            "average": list(gan.averages),
            "g_optimizer": gan.g_optimizer.variables,
            "d_optimizer": gan.d_optimizer.variables,
            **({"augment_share": self._shares} if self._shares else {}),
        }
