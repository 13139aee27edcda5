"""The game between two networks, and its one train step."""

import math
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfgan_restart import own_code
from tfgan_restart.data.batches import balanced, batches_of, step_indices
from tfgan_restart.data.levels import Levels
from tfgan_restart.errors import UserError, check_boolean, check_number
from tfgan_restart.models import augmenting, fitting
from tfgan_restart.models.averaging import average_decay, calibrate
from tfgan_restart.models.catalog import LOSSES, augmentations_in
from tfgan_restart.models.cloning import copy_of
from tfgan_restart.models.contract import (
    View,
    check_can_learn,
    check_discriminator,
    class_count_of,
    image_shape_of,
    latent_size_of,
)
from tfgan_restart.models.inputs import Inputs, InputSpace, inputs_for
from tfgan_restart.models.kernels.stand_ins import standing_in
from tfgan_restart.models.losses import Loss, PairedLoss, gradient_penalty, per_image, resolved, zero_centred_penalty
from tfgan_restart.models.shard import Shard
from tfgan_restart.models.steering import Steering
from tfgan_restart.seeding import MAX_SEED
from tfgan_restart.startup import start_keras

LOSS_NAMES = ("d_loss", "d_loss_real", "d_loss_fake", "g_loss")


@keras.saving.register_keras_serializable("tfgan_restart")
class GAN(keras.Model):
    """Trains any generator against any discriminator.

    Args:
        generator: Maps `[N, latent]` to images in [-1, 1].
        discriminator: Maps those images to one logit each, or to a map of them whose last axis is 1.
        loss: `"non-saturating"`, `"minimax"`, `"hinge"`, `"wasserstein"`, `"least-squares"`, `"relativistic"`, or a
            `Loss` or `PairedLoss` of your own.
        seed: With the step count, fixes the noise and the order of the data.
        ema: The decay of the generator's moving average. Zero turns averaging off.
        d_updates: Discriminator updates for each update of the generator.
        latent_size: Needed only for a generator that has never been built.
        augment: `"none"`, or any of `"flip,color,translation,jitter,cutout"`, for all that the discriminator sees.
        augment_lead: Augment just enough images to hold the discriminator's lead at this. The lead is the share of
            pairs in which the real image scores higher. Zero augments every image.
        mirror: Flip half of the real images left to right.
        r1: The weight of the R1 penalty, which `fit` applies at every step.
        backbone: A frozen layer from images to a list of maps. The discriminator then takes those and the images.
        classes: For networks that take labels as their second input: the names, or how many there are. The default
            is what the generator shows.
        transparent: The images are RGBA. The discriminator then sees colours weighted by their alpha.
    """

    def __init__(
        self,
        generator: keras.Model,
        discriminator: keras.Model,
        loss: str | Loss | PairedLoss = "non-saturating",
        seed: int = 0,
        ema: float = 0.999,
        d_updates: int = 1,
        latent_size: int | None = None,
        augment: str = "none",
        augment_lead: float = 0.93,
        mirror: bool = False,
        r1: float = 0.0,
        backbone: keras.Layer | None = None,
        classes: int | Iterable[str] | None = None,
        transparent: bool = False,
        **kwargs: Any,
    ) -> None:
        start_keras()
        super().__init__(**kwargs)
        self.generator = generator
        self.discriminator = discriminator
        self.backbone = backbone
        self.loss_name = loss if isinstance(loss, str) else own_code.name_of(loss)
        self._objective = resolved(loss, {})
        self.seed = int(check_number("seed", seed, at_least=0, at_most=MAX_SEED, whole=True))
        self.ema = check_number("ema", ema, at_least=0, below=1)
        self.d_updates = int(check_number("d_updates", d_updates, at_least=1, whole=True))
        self.augment, self.mirror = ",".join(augmentations_in(augment)) or "none", check_boolean("mirror", mirror)
        self.augment_lead = check_number("augment_lead", augment_lead, at_least=0, below=1)
        self.r1 = check_number("r1", r1, at_least=0)
        latent_size = latent_size or latent_size_of(generator)
        if latent_size is None:
            raise UserError("The generator has no input shape yet. Build it, or pass `latent_size`.")
        self.latent_size = latent_size
        classes = class_count_of(generator) if classes is None else classes
        names = map(str, range(classes) if isinstance(classes, int) else classes)
        self.space = InputSpace(latent_size, dict(classes) if isinstance(classes, dict) else dict.fromkeys(names, 1))
        self.transparent = transparent
        self.image_shape = image_shape_of(generator, self.space)
        check_discriminator(discriminator, self.image_shape, self.space, self._view)
        self.step = self.add_weight((), "zeros", "int64", trainable=False, name="step")
        self.averages = [self._new_average(weight) for weight in generator.trainable_weights if ema]
        adapts = self.augment != "none" and augment_lead > 0
        self.augment_share = self.add_weight((), "zeros", trainable=False, name="augment_share") if adapts else None
        self._means = [keras.metrics.Mean(name=name) for name in LOSS_NAMES]
        self.steering: Steering | None = None
        self._levels: Levels | None = None  # of the data that `fit` was given
        self.built = True

    def _new_average(self, weight: keras.Variable) -> keras.Variable:
        average = self.add_weight(weight.shape, "zeros", weight.dtype, trainable=False, autocast=False)
        average.assign(weight)
        return average

    def compile(self, g_optimizer: Any, d_optimizer: Any, **kwargs: Any) -> None:
        """Give each player its optimizer. Other arguments go to `keras.Model.compile`."""
        if g_optimizer is d_optimizer and not isinstance(g_optimizer, str):
            raise UserError("`g_optimizer` and `d_optimizer` must be two objects, since each keeps its own state.")
        super().compile(**{"optimizer": None, "jit_compile": False} | kwargs)
        in_float16 = any(layer.compute_dtype == "float16" for layer in self._flatten_layers())

        def ready(identifier: Any) -> keras.Optimizer:
            optimizer = keras.optimizers.get(identifier)
            scales = isinstance(optimizer, keras.optimizers.LossScaleOptimizer) or optimizer.loss_scale_factor
            wanted = in_float16 and kwargs.get("auto_scale_loss", True)
            return keras.optimizers.LossScaleOptimizer(optimizer) if wanted and not scales else optimizer

        with self.distribute_strategy.scope():
            self.g_optimizer, self.d_optimizer = ready(g_optimizer), ready(d_optimizer)
            self.g_optimizer.build(self.generator.trainable_weights)
            self.d_optimizer.build(self.discriminator.trainable_weights)

    def steer(self, examples: np.ndarray, labels: np.ndarray, weight: float) -> None:
        """Tie the first latents to the traits of these real images, in [-1, 1]. A saved `GAN` does not keep this."""
        images = np.broadcast_to(np.float32(examples), (len(examples), *self.image_shape))
        batches = map(tf.constant, batches_of(images, np.arange(len(images)), 32))
        views = (self._view(augmenting.premultiplied(batch) if self.transparent else batch) for batch in batches)
        self.steering = Steering(views, labels, self.space, weight)

    def call(self, latents: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.generator(latents, training=training)

    def play(self, images: tf.Tensor, r1_steps: int = 1, labels: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        """One step on one replica. The losses that it returns sum over replicas to the batch's means.

        `images` is `[N, d_updates, H, W, C]`, or `[N, H, W, C]` to serve every update, and `labels` has the same first
        axes. Images are uint8, or float in [-1, 1]. The R1 penalty counts for `r1_steps` steps, so zero leaves it out.
        """
        with standing_in(self.generator, self.discriminator, optimizers=(self.g_optimizer, self.d_optimizer)):
            return self._play(images, r1_steps, labels)

    def _play(self, images: tf.Tensor, r1_steps: int, labels: tf.Tensor | None) -> dict[str, tf.Tensor]:
        images = tf.cast(images, tf.float32) / 127.5 - 1 if images.dtype == tf.uint8 else tf.cast(images, tf.float32)
        shard = Shard(images, self.seed, tf.convert_to_tensor(self.step))
        r1 = self.r1 * r1_steps

        def by_update(rows: tf.Tensor | None) -> list[Any]:
            apart = rows is not None and images.shape.rank == 5
            return tf.unstack(rows, self.d_updates, axis=1) if apart else [rows] * self.d_updates

        # Each generated image is of its real partner's class.
        *earlier, (real, labels) = zip(by_update(images), by_update(labels), strict=True)
        for other, its_labels in earlier:
            fake = self._generate(Inputs(shard.normal(self.latent_size), its_labels), shard)
            self._update_discriminator(other, fake, its_labels, shard, r1)
        inputs = Inputs(shard.normal(self.latent_size), labels)
        # One pass of the generator, and of the backbone, serves the last discriminator update and its own.
        with _tape_for(self.generator) as tape:
            fake = self._generate(inputs, shard)
            with tape.stop_recording():
                losses, seen = self._update_discriminator(real, list(map(tf.stop_gradient, fake)), labels, shard, r1)
            values = self._objective.for_generator(lambda: self._judge(seen, labels), self._judge(fake, labels))
            losses["g_loss"] = shard.mean(values)
            total = losses["g_loss"] + _regularisation(self.generator, shard)
            if self.steering is not None:
                total += self.steering.loss(fake, seen, inputs, shard)
            total = self.g_optimizer.scale_loss(total)
        _descend(self.g_optimizer, self.generator, tape, total)

        if self.ema:
            share = 1 - average_decay(self.ema, self.step)
            for average, weight in zip(self.averages, self.generator.trainable_weights, strict=True):
                average.value.assign_add(tf.cast(share, weight.dtype) * (weight - average))
        if self.augment_share is not None:
            lead = shard.total(losses["d_lead"])
            self.augment_share.value.assign(augmenting.next_share(self.augment_share, lead, self.augment_lead))
        self.step.assign_add(1)
        return losses

    def _update_discriminator(
        self, real: tf.Tensor, fake: View, labels: tf.Tensor | None, shard: Shard, r1: float
    ) -> tuple[dict[str, tf.Tensor], View]:
        """Returns its losses, and the real images as it saw them."""
        seen = self._show(augmenting.mirror(real, shard.uniform) if self.mirror else real, shard)
        objective = self._objective

        def critic(images: tf.Tensor) -> tf.Tensor:
            return self._judge(self._view(images), labels)

        with _tape_for(self.discriminator) as tape:
            # Two passes, so that batch norm never mixes real images with generated ones.
            real_logits, fake_logits = self._judge(seen, labels), self._judge(fake, labels)
            on_real, on_fake = map(shard.mean, objective.for_discriminator(real_logits, fake_logits))
            loss = on_real + on_fake
            if objective.penalty:
                loss += objective.penalty * shard.mean(gradient_penalty(critic, seen[-1], fake[-1], shard.uniform()))
            total = loss + _regularisation(self.discriminator, shard)
            for weight, images in [(r1 + objective.r1, seen[-1]), (objective.r2, fake[-1])]:
                if weight:
                    total += weight * shard.mean(zero_centred_penalty(critic, images))
            total = self.d_optimizer.scale_loss(total)
        _descend(self.d_optimizer, self.discriminator, tape, total)
        lead = shard.mean(tf.cast(per_image(real_logits) > per_image(fake_logits), tf.float32))
        return {"d_loss": loss, "d_loss_real": on_real, "d_loss_fake": on_fake, "d_lead": lead}, seen

    def _generate(self, inputs: Inputs, shard: Shard) -> View:
        return self._show(tf.cast(inputs.through(self.generator, training=True), tf.float32), shard)

    def _show(self, images: tf.Tensor, shard: Shard) -> View:
        images = augmenting.premultiplied(images) if self.transparent else images
        return self._view(augmenting.augment(images, self.augment, shard.uniform, self.augment_share))

    def _view(self, images: tf.Tensor) -> View:
        if self.backbone is None:
            return [images]
        return [*self.backbone(augmenting.over_white(images) if self.transparent else images), images]

    def _judge(self, view: View, labels: tf.Tensor | None) -> tf.Tensor:
        return tf.cast(self.discriminator(inputs_for(self.discriminator, view, labels), training=True), tf.float32)

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        images, labels, _ = keras.utils.unpack_x_y_sample_weight(data)
        labels = (
            fitting.as_indices(labels, images.shape.rank - 3, len(self.space.classes)) if self.space.classes else None
        )
        losses = self.play(
            images if self._levels is None else fitting.in_unit_range(images, self._levels), labels=labels
        )
        for mean in self._means:
            mean.update_state(losses[mean.name] * self.distribute_strategy.num_replicas_in_sync)
        logs = {mean.name: mean.result() for mean in self._means}
        return logs | {"loss": logs["d_loss"] + logs["g_loss"]}  # the name that TerminateOnNaN watches

    def fit(self, x: Any, y: Any = None, *, batch_size: int | None = None, **kwargs: Any) -> keras.callbacks.History:
        """Train on an array of images, in the order that the seed fixes, or on a data set of batches.

        Labels, in `y` or in the data set, serve networks that take them, and are otherwise ignored.
        """
        fitting.check_options(kwargs)
        self.check_can_learn()
        if isinstance(x, np.ndarray) or tf.is_tensor(x):
            images, size = np.asarray(x), batch_size or 64
            levels = fitting.checked_levels(images, tuple(self.image_shape))
            arrays, epoch = [images], np.arange(len(images))
            if self.space.classes:
                arrays.append(labels := fitting.checked_labels(y, len(images), len(self.space.classes)))
                counts = np.bincount(labels, minlength=len(self.space.classes)).tolist()
                self.space = InputSpace(self.latent_size, dict(zip(self.space.classes, counts, strict=True)))
                epoch = balanced(labels)
            x = fitting.by_step(
                arrays, lambda step: epoch[step_indices(self.seed, step, len(epoch), size, self.d_updates)], self.step
            )
            kwargs = {"steps_per_epoch": math.ceil(len(images) / (size * self.d_updates)), "shuffle": False} | kwargs
        else:
            images, x = fitting.first_images(x, self.distribute_strategy)
            levels = fitting.checked_levels(images, tuple(self.image_shape))
        if levels != self._levels:
            self._levels, self.train_function = levels, None  # they are traced into it
        return super().fit(x, **kwargs)

    def check_can_learn(self) -> None:
        check_can_learn(self.generator, self.discriminator, self.space, self._view)

    def averaged_generator(self, into: keras.Model | None = None) -> keras.Model:
        """The generator to sample and keep: averaged weights, with batch-norm statistics that fit them.

        It is a new network, unless `into` gives one of the same layers to fill.
        """
        target = into or copy_of(self.generator)
        target.set_weights(self.generator.get_weights())
        if self.ema:
            for weight, average in zip(target.trainable_weights, self.averages, strict=True):
                weight.assign(average.numpy())
        with standing_in(target):
            calibrate(target, self.space, self.seed)
        return target

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "generator": keras.saving.serialize_keras_object(self.generator),
            "discriminator": keras.saving.serialize_keras_object(self.discriminator),
            "loss": self.loss_name,
            "seed": self.seed,
            "ema": self.ema,
            "d_updates": self.d_updates,
            "latent_size": self.latent_size,
            "augment": self.augment,
            "augment_lead": self.augment_lead,
            "mirror": self.mirror,
            "r1": self.r1,
            "classes": list(self.space.classes.items()),
            "transparent": self.transparent,
            "backbone": keras.saving.serialize_keras_object(self.backbone),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "GAN":
        arguments = keras.saving.deserialize_keras_object(config)
        if arguments["loss"] not in LOSSES:  # a file never gets to name code that we would import
            arguments["loss"] = keras.saving.get_registered_object("loss")
            if arguments["loss"] is None:
                raise UserError('This GAN has a loss of its own. Load it with `custom_objects={"loss": that_loss}`.')
        return cls(**arguments | {"classes": dict(arguments.get("classes", ()))})

    def get_compile_config(self) -> dict[str, Any]:
        names = ("g_optimizer", "d_optimizer") if self.compiled else ()
        return {name: keras.saving.serialize_keras_object(getattr(self, name)) for name in names}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config), auto_scale_loss=False)  # as they were saved


def _tape_for(network: keras.Model) -> tf.GradientTape:
    """A tape that spends nothing on the other player's weights."""
    tape = tf.GradientTape(watch_accessed_variables=False)
    with tape:
        tape.watch([weight.value for weight in network.trainable_weights])
    return tape


def _regularisation(network: keras.Model, shard: Shard) -> tf.Tensor:
    return sum(tf.cast(loss, tf.float32) for loss in network.losses) / shard.replicas


def _descend(optimizer: keras.Optimizer, network: keras.Model, tape: tf.GradientTape, loss: tf.Tensor) -> None:
    weights = network.trainable_weights
    optimizer.apply(tape.gradient(loss, weights), weights)
