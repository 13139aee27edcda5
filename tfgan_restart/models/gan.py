"""`GAN`: two networks, their optimizers and the generator's average, as a Keras model."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import keras
import tensorflow as tf

from tfgan_restart.data.classes import ClassesLike, class_list
from tfgan_restart.data.levels import Levels
from tfgan_restart.data.views import Views
from tfgan_restart.errors import UserError, check_boolean, check_number
from tfgan_restart.kernels.fused_layers import fused
from tfgan_restart.models import contract, fitting
from tfgan_restart.models.averaging import calibrate
from tfgan_restart.models.catalog import LOSSES, augmentations_in
from tfgan_restart.models.cloning import copy_of
from tfgan_restart.models.inputs import InputSpace
from tfgan_restart.models.losses import Loss, PairedLoss, resolved
from tfgan_restart.models.model import Model
from tfgan_restart.models.networks.detail import base_of, stages_of
from tfgan_restart.models.replicas import ReplicaContext
from tfgan_restart.models.steering import Steering
from tfgan_restart.models.train_step import Features, Losses, TrainStep
from tfgan_restart.support import own_code
from tfgan_restart.support.private_api import all_layers, sums_in_a_fixed_order
from tfgan_restart.support.seeding import MAX_SEED
from tfgan_restart.support.startup import start_keras

_SAVED = (
    "name generator discriminator backbone steering loss_args seed ema d_updates latent_size augment augment_lead "
    "mirror r1 r1_every transparent batch_size crop class_name"
)
LOSS_NAMES = ("d_loss", "d_loss_real", "d_loss_fake", "g_loss")


@keras.saving.register_keras_serializable("tfgan_restart")
class GAN(keras.Model):
    """Trains any generator against any discriminator. `build_gan` makes one of a built-in model.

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
        r1: The weight of the R1 penalty.
        backbone: A frozen layer from images to a list of maps. The discriminator then takes those and the images.
        classes: For networks that take labels as their second input: the names, or how many there are. The default
            is what the generator shows.
        transparent: The images are RGBA. The discriminator then sees colours weighted by their alpha.
        loss_args: Arguments for a loss that is given by name, such as `{"gamma": 1}`.
        r1_every: Steps between R1 penalties, each that much larger.
        batch_size: What `fit` uses unless told otherwise.
        crop: With `"center"` or `"face"`, `fit` takes any source of images, and crops and resizes them.
        class_name: The classes that `fit` then keeps.
        steering: The generator's extra loss, which `build_gan` measures on the data.

    Example:
        >>> from keras import Input, Sequential, layers
        >>> generator = Sequential([Input((8,)), layers.Dense(256, "tanh"), layers.Reshape((16, 16, 1))])
        >>> gan = GAN(generator, Sequential([Input((16, 16, 1)), layers.Flatten(), layers.Dense(1)]), loss="hinge")
        >>> gan.compile("adam", "adam")
        >>> sorted(gan.fit(load_images("digits", 16, class_name=3), verbose=0).history)
        ['d_loss', 'd_loss_fake', 'd_loss_real', 'g_loss', 'loss']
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
        *,
        loss_args: Mapping[str, Any] | None = None,
        r1_every: int = 1,
        batch_size: int = 64,
        crop: str | None = None,
        class_name: ClassesLike = None,
        steering: Steering | None = None,
        **kwargs: Any,
    ) -> None:
        start_keras()
        contract.check_are_networks({"generator": generator, "discriminator": discriminator})
        super().__init__(**kwargs)
        self.generator, self.discriminator, self.backbone, self.steering = generator, discriminator, backbone, steering
        self.loss_name = loss if isinstance(loss, str) else own_code.name_of(loss)
        self.loss_args, self.objective = dict(loss_args or {}), resolved(loss, loss_args or {})
        self.seed = int(check_number("seed", seed, at_least=0, at_most=MAX_SEED, whole=True))
        self.ema = check_number("ema", ema, at_least=0, below=1)
        self.d_updates = int(check_number("d_updates", d_updates, at_least=1, whole=True))
        self.augment, self.mirror = ",".join(augmentations_in(augment)) or "none", check_boolean("mirror", mirror)
        self.augment_lead = check_number("augment_lead", augment_lead, at_least=0, below=1)
        self.r1 = check_number("r1", r1, at_least=0)
        self.r1_every = int(check_number("r1_every", r1_every, at_least=1, whole=True))
        self.batch_size, self.crop, self.class_name = batch_size, crop, class_list(class_name)
        latent_size = latent_size or contract.latent_size_of(generator)
        if latent_size is None:
            raise UserError("The generator has no input shape yet. Build it, or pass `latent_size`.")
        self.latent_size = latent_size
        classes = contract.class_count_of(generator) if classes is None else classes
        names = map(str, range(classes) if isinstance(classes, int) else classes)
        self.space = InputSpace(latent_size, dict(classes) if isinstance(classes, dict) else dict.fromkeys(names, 1))
        self.transparent = transparent
        self.image_shape = contract.image_shape_of(generator, self.space)
        self.views = Views(self.image_shape[:2], len(stages_of(generator)))
        seen = (*self.views.strip_size, self.image_shape[2])
        contract.check_discriminator(discriminator, seen, self.space, self.discriminator_inputs)
        self.step = self.add_weight((), "zeros", "int64", trainable=False, name="step")
        self.averages = [self._new_average(weight) for weight in generator.trainable_weights if ema]
        adapts = self.augment != "none" and augment_lead > 0
        self.augment_share = self.add_weight((), "zeros", trainable=False, name="augment_share") if adapts else None
        self._means = [keras.metrics.Mean(name=name) for name in LOSS_NAMES]
        self._r1_steps = 1  # for the step that `fit` is about to trace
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
        in_float16 = any(layer.compute_dtype == "float16" for layer in all_layers(self))

        def ready(identifier: Any) -> keras.Optimizer:
            optimizer = keras.optimizers.get(identifier)
            scales = isinstance(optimizer, keras.optimizers.LossScaleOptimizer) or optimizer.loss_scale_factor
            wanted = in_float16 and kwargs.get("auto_scale_loss", True)
            return keras.optimizers.LossScaleOptimizer(optimizer) if wanted and not scales else optimizer

        with self.distribute_strategy.scope():
            self.g_optimizer, self.d_optimizer = ready(g_optimizer), ready(d_optimizer)
            self.g_optimizer.build(self.generator.trainable_weights)
            self.d_optimizer.build(self.discriminator.trainable_weights)

    def call(self, latents: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.generator(latents, training=training)

    @property
    def parts(self) -> Model:
        return Model(self.generator, self.discriminator, self.backbone, self.steering)

    def discriminator_inputs(self, images: tf.Tensor) -> Features:
        return self.parts.discriminator_inputs(images, self.transparent)

    def r1_steps_at(self, step: int) -> int:
        """For how many steps this one's R1 penalty counts. Zero leaves it out."""
        return self.r1_every if self.r1 and step % self.r1_every == 0 else 0

    def take_step(self, images: tf.Tensor, r1_steps: int = 1, labels: tf.Tensor | None = None) -> Losses:
        """Take one step on one replica, and return losses that sum over replicas to the batch's means.

        `images` is `[N, d_updates, H, W, C]`, or `[N, H, W, C]` to serve every update, and `labels` has the same first
        axes. Images are uint8, or float in [-1, 1]. The R1 penalty counts for `r1_steps` steps.
        """
        images = tf.cast(images, tf.float32) / 127.5 - 1 if images.dtype == tf.uint8 else tf.cast(images, tf.float32)
        if images.shape[-1] == 1 < self.image_shape[2]:
            images = tf.concat([images] * self.image_shape[2], axis=-1)

        def by_update(rows: tf.Tensor | None) -> list[Any]:
            apart = rows is not None and images.shape.rank == 5
            return tf.unstack(rows, self.d_updates, axis=1) if apart else [rows] * self.d_updates

        step = TrainStep(self, ReplicaContext(images, self.seed, tf.convert_to_tensor(self.step)), self.r1 * r1_steps)
        with fused(self.generator, self.discriminator, optimizers=(self.g_optimizer, self.d_optimizer)):
            return step.take(
                list(zip(by_update(images), by_update(labels if self.space.classes else None), strict=True))
            )

    def train_step(self, data: Any) -> Losses:
        images, labels, _ = keras.utils.unpack_x_y_sample_weight(data)
        if self.space.classes:
            labels = fitting.as_indices(labels, images.shape.rank - 3, len(self.space.classes))
        losses = self.take_step(fitting.in_unit_range(images, self._levels), self._r1_steps, labels)
        losses["loss"] = losses["d_loss"] + losses["g_loss"]  # Keras has a metric of that name, which callbacks watch
        means = [metric for metric in self.metrics if metric.name in ("loss", *LOSS_NAMES)]
        for mean in means:
            mean.update_state(losses[mean.name] * self.distribute_strategy.num_replicas_in_sync)
        return {mean.name: mean.result() for mean in means}

    def make_train_function(self, force: bool = False) -> None:
        """Make a graph with the R1 penalty and one without, since replicas cannot meet within a `tf.cond`."""
        if not (self.r1 and self.r1_every > 1) or (self.train_function and not force):
            return super().make_train_function(force)
        if self.steps_per_execution > 1:
            raise UserError("With `r1_every`, steps differ. Compile without `steps_per_execution`.")
        functions = {}
        for r1_steps in (0, self.r1_every):
            super().make_train_function(force=True)
            functions[r1_steps] = self.train_function

        def either(iterator: Any) -> Losses:
            self._r1_steps = self.r1_steps_at(int(self.step.numpy()))
            return functions[self._r1_steps](iterator)

        self.train_function: Any = either

    def fit(self, x: Any, y: Any = None, *, batch_size: int | None = None, **kwargs: Any) -> keras.callbacks.History:
        """Train on an array of images, in the order that the seed fixes, or on a data set of batches.

        Labels, in `y` or in the data set, serve networks that take them, and are otherwise ignored.
        """
        fitting.check_options(kwargs)
        self.check_can_learn()
        if batches := fitting.batches_for(self, x, y, batch_size or self.batch_size):
            levels = (0, 255) if self.crop else fitting.checked_levels(batches.images, tuple(self.image_shape))
            self.space, x = self.space.counted(batches.labels), fitting.by_step(batches, self.step)
            kwargs = {"steps_per_epoch": batches.steps_per_epoch, "shuffle": False} | kwargs
        else:
            images, x = fitting.first_images(x, self.distribute_strategy)
            levels = fitting.checked_levels(images, tuple(self.image_shape))
        if levels != self._levels:
            self._levels, self.train_function = levels, None  # they are traced into it
        with sums_in_a_fixed_order():
            return super().fit(x, **kwargs)

    def check_can_learn(self) -> None:
        if not self.views.doublings:  # only our own model has those
            contract.check_can_learn(self.generator, self.discriminator, self.space, self.discriminator_inputs)

    def averaged_generator(self, into: keras.Model | None = None) -> keras.Model:
        """The generator to sample and keep: averaged weights, with batch-norm statistics that fit them.

        It is a new network, unless `into` gives one of the same layers to fill.
        """
        target = into or copy_of(self.generator)
        target.set_weights(self.generator.get_weights())
        if self.ema:
            for weight, average in zip(target.trainable_weights, self.averages, strict=True):
                weight.assign(average.numpy())
        with fused(target):
            calibrate(base_of(target), self.space, self.seed)
        return target

    def get_config(self) -> dict[str, Any]:
        config = keras.saving.serialize_keras_object({name: getattr(self, name) for name in _SAVED.split()})
        return config | {"loss": self.loss_name, "classes": list(self.space.classes.items())}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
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
