"""The GAN on its devices: one compiled step, and the state that a checkpoint holds."""

import time
import timeit
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from tfgan_restart.data.batches import balanced, step_indices
from tfgan_restart.data.levels import over_background
from tfgan_restart.errors import UserError
from tfgan_restart.models.cloning import copy_of, training_form
from tfgan_restart.models.gan import GAN, LOSS_NAMES
from tfgan_restart.models.losses import resolved
from tfgan_restart.pretrained.backbone import Backbone
from tfgan_restart.runs.checkpoints import State
from tfgan_restart.runs.stored_networks import ROLES, Networks
from tfgan_restart.seeding import draw_subset
from tfgan_restart.settings.schema import Settings
from tfgan_restart.training.devices import Devices
from tfgan_restart.training.optimizers import players
from tfgan_restart.training.plan import Plan

_EXAMPLES = 128
_PACE_STEPS = 4
_LASTING_PACE_SECONDS = 3


class Stepper:
    def __init__(self, settings: Settings, devices: Devices, networks: Networks, plan: Plan) -> None:
        images = plan.data.images
        self._labels = plan.data.labels() if settings.conditional else np.zeros(len(images), np.int32)
        self._epoch = balanced(self._labels)
        self._settings, self._strategy, self._images = settings, devices.strategy, images
        self.sampled = copy_of(networks["generator"])  # plain float32, outside the strategy
        policy = "mixed_bfloat16" if settings.precision == "bfloat16" else "float32"
        examples, backbone = draw_subset(0, _EXAMPLES, len(images)), None
        if plan.has_backbone:
            backbone = Backbone(over_background(images[examples]) / 127.5 - 1, settings.backbone_path, policy)
        with self._strategy.scope():
            generator, discriminator = (training_form(networks[role], settings.precision) for role in ROLES)
            self.gan = GAN(
                generator,
                discriminator,
                loss=resolved(settings.loss, settings.loss_args or {}),
                seed=settings.seed,
                ema=settings.ema,
                d_updates=settings.d_updates,
                latent_size=settings.latent_size,
                augment=settings.as_keys()["augment"],
                augment_lead=settings.augment_lead,
                mirror=settings.mirror,
                r1=settings.r1,
                backbone=backbone,
                classes=dict(plan.space.classes),
                transparent=settings.transparency == "keep",
            )
            shape = self.gan.image_shape
            if images.shape[1:] not in (shape, (*shape[:2], 1)):
                raise UserError(f"The generator gives images of {shape}, but the data has {images.shape[1:]}.")
            self.gan.compile(*(player.optimizer() for player in players(settings)), auto_scale_loss=False)
        if settings.steering:
            self.gan.steer(images[examples] / 127.5 - 1, self._labels[examples], settings.steering)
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
        self._play = tf.function(self.gan.play, jit_compile=True, autograph=False) if devices.xla else self.gan.play
        batch = tf.TensorSpec((settings.batch_size, settings.d_updates, *images.shape[1:]), tf.uint8)

        def compiled(r1_steps: int) -> tf.types.experimental.ConcreteFunction:
            step = tf.function(partial(self._distributed_step, r1_steps), autograph=False)
            return step.get_concrete_function(batch, tf.TensorSpec(batch.shape[:2], tf.int32), tf.TensorSpec(()))

        # Two graphs, because replicas cannot exchange batch-norm statistics inside a `tf.cond`.
        self._usual_step = compiled(0)
        self._penalised_step = compiled(settings.r1_every) if settings.r1 else self._usual_step
        self.step = 0

    def advance(self, want_stop: bool = False) -> tuple[dict[str, float], bool]:
        """Take a step. Returns its row of metrics, and whether any worker wants to stop after it."""
        settings = self._settings
        indices = self._epoch[
            step_indices(settings.seed, self.step, len(self._epoch), settings.batch_size, settings.d_updates)
        ]
        inputs = tf.constant(self._images[indices]), tf.constant(self._labels[indices]), tf.constant(float(want_stop))
        compiled = self._usual_step if self.step % settings.r1_every else self._penalised_step
        stop, *values = compiled(*inputs).numpy().tolist()
        self.step += 1
        return dict(zip(self.columns, values, strict=True)), stop > 0

    def _distributed_step(self, r1_steps: int, images: tf.Tensor, labels: tf.Tensor, want_stop: tf.Tensor) -> tf.Tensor:
        def on_replica() -> tf.Tensor:
            context = tf.distribute.get_replica_context()
            own, own_labels = (
                tf.gather(
                    tf.reshape(rows, (context.num_replicas_in_sync, -1, *rows.shape[1:])),
                    context.replica_id_in_sync_group,
                )
                for rows in (images, labels)
            )
            own = tf.broadcast_to(own, (*own.shape[:-1], self.gan.image_shape[2]))
            losses = self._play(own, r1_steps, own_labels if self._settings.conditional else None)
            return tf.stack([want_stop, *(losses[name] for name in self._summed)])

        rates = [optimizer.learning_rate for optimizer in self._optimizers.values()]
        before = [tf.cast(tf.convert_to_tensor(value), tf.float32) for value in rates + self._shares]
        sums = self._strategy.reduce("SUM", self._strategy.run(on_replica), axis=None)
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

    def pace(self) -> float:
        """Seconds for a step, from the fastest of a few."""
        with self._undone():
            return min(timeit.repeat(self.advance, number=1, repeat=_PACE_STEPS))

    def lasting_pace(self) -> float:
        """The slowest worker's mean seconds for a step, over a few seconds."""
        with self._undone():
            for _ in range(2):  # each graph is optimised at its first use
                self.advance()
            first, start, stopping = self.step, time.perf_counter(), False
            while not stopping:
                _, stopping = self.advance(want_stop=time.perf_counter() - start > _LASTING_PACE_SECONDS)
            return float(self._from_all_workers((time.perf_counter() - start) / (self.step - first)).max())

    @contextmanager
    def _undone(self) -> Iterator[None]:
        step, state = self.step, self.state()
        yield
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
