"""The game itself: one step of both players, on one replica."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import keras
import tensorflow as tf

from tfgan_restart.data.views import CROP_EVERY
from tfgan_restart.kernels.strips import views_in
from tfgan_restart.models import augmenting
from tfgan_restart.models.averaging import average_decay
from tfgan_restart.models.inputs import Inputs, inputs_for
from tfgan_restart.models.losses import gradient_penalty, per_image, zero_centred_penalty
from tfgan_restart.models.networks.detail import as_strips, generated_views
from tfgan_restart.models.networks.spectral_norm import is_spectral_alone
from tfgan_restart.models.replicas import ReplicaContext

if TYPE_CHECKING:
    from tfgan_restart.models.gan import GAN

type Features = list[tf.Tensor]  # a discriminator's inputs: any maps of a backbone, and then the images
type Losses = dict[str, tf.Tensor]


@dataclass(frozen=True)
class TrainStep:
    gan: GAN
    replica: ReplicaContext
    r1: float  # the weight of the R1 penalty at this step

    def take(self, batches: list[tuple[tf.Tensor, Any]]) -> Losses:
        """Update the discriminator on each batch of real images and labels, and then the generator."""
        gan, replica = self.gan, self.replica
        *earlier, (real, labels) = batches
        for images, their_labels in earlier:  # each generated image is of its real partner's class
            fake, _ = self._generate(Inputs(replica.normal(gan.latent_size), their_labels))
            self._update_discriminator(images, fake, their_labels)

        # One pass of the generator, and of the backbone, serves the last discriminator update and its own.
        inputs = Inputs(replica.normal(gan.latent_size), labels)
        with _tape_for(gan.generator) as tape:
            fake, drift = self._generate(inputs)
            with tape.stop_recording():
                losses, real = self._update_discriminator(real, list(map(tf.stop_gradient, fake)), labels)
            values = gan.objective.for_generator(lambda: self._logits(real, labels), self._logits(fake, labels))
            losses["g_loss"] = replica.mean(values)
            total = losses["g_loss"] + drift + self._regularisation(gan.generator)
            if gan.steering is not None:
                whole = gan.parts.of_whole_images
                total += gan.steering.loss(whole(fake), whole(real), inputs, replica)
            total = gan.g_optimizer.scale_loss(total)
        _descend(gan.g_optimizer, gan.generator, tape, total)

        if gan.ema:
            share = 1 - average_decay(gan.ema, gan.step)
            for average, weight in zip(gan.averages, gan.generator.trainable_weights, strict=True):
                average.value.assign_add(tf.cast(share, weight.dtype) * (weight - average))
        if gan.augment_share is not None:
            lead = replica.total(losses["d_lead"])
            gan.augment_share.value.assign(augmenting.next_share(gan.augment_share, lead, gan.augment_lead))
        gan.step.assign_add(1)
        return losses

    def _update_discriminator(self, images: tf.Tensor, fake: Features, labels: Any) -> tuple[Losses, Features]:
        """Update it, and return its losses and the real images as it saw them."""
        gan, objective, mean = self.gan, self.gan.objective, self.replica.mean
        images = augmenting.mirror(images, self.replica.uniform) if gan.mirror else images
        real = self._augmented(views_in(images, len(gan.views.crop_levels)))

        def critic(images: tf.Tensor) -> tf.Tensor:
            return self._logits(gan.discriminator_inputs(images), labels)

        with _tape_for(gan.discriminator) as tape:
            real_logits, fake_logits = self._logits_of_both(real, fake, labels)
            on_real, on_fake = map(mean, objective.for_discriminator(real_logits, fake_logits))
            loss = on_real + on_fake
            if objective.penalty:
                loss += objective.penalty * mean(gradient_penalty(critic, real[-1], fake[-1], self.replica.uniform()))
            total = loss + self._regularisation(gan.discriminator)
            for weight, side in [(self.r1 + objective.r1, real), (objective.r2, fake)]:
                if weight:
                    total += weight * mean(zero_centred_penalty(critic, side[-1]))
            total = gan.d_optimizer.scale_loss(total)
        _descend(gan.d_optimizer, gan.discriminator, tape, total)
        lead = mean(tf.cast(per_image(real_logits) > per_image(fake_logits), tf.float32))
        return {"d_loss": loss, "d_loss_real": on_real, "d_loss_fake": on_fake, "d_lead": lead}, real

    def _generate(self, inputs: Inputs) -> tuple[Features, tf.Tensor | float]:
        """Generated images as the discriminator sees them, and the loss that holds a detail stage to their colours."""
        gan, replica = self.gan, self.replica
        if not gan.views.doublings:
            return self._augmented([tf.cast(inputs.through(gan.generator, training=True), tf.float32)]), 0.0
        views, drift = generated_views(gan.generator, gan.views, inputs, replica.uniform, replica.normal)
        return self._augmented(views), replica.mean(drift)

    def _augmented(self, views: list[tf.Tensor]) -> Features:
        gan = self.gan
        whole, *crops = map(augmenting.premultiplied, views) if gan.transparent else views
        # Crops are new at every step, so the discriminator cannot learn them by heart.
        whole = augmenting.augment(whole, gan.augment, self.replica.uniform, gan.augment_share)
        return gan.discriminator_inputs(as_strips(whole, *crops))

    def _logits(self, features: Features, labels: Any) -> tf.Tensor:
        discriminator = self.gan.discriminator
        return tf.cast(discriminator(inputs_for(discriminator, features, labels), training=True), tf.float32)

    def _logits_of_both(self, real: Features, fake: Features, labels: Any) -> list[tf.Tensor]:
        """The many heads of a detail stage judge both in one pass, which saves a tenth of a step."""
        gan, count = self.gan, real[-1].shape[0]
        crops_fit = gan.views.doublings and count and count % CROP_EVERY == 0
        if not (crops_fit and is_spectral_alone(gan.discriminator)):  # batch norm must never mix the two
            return [self._logits(real, labels), self._logits(fake, labels)]
        both = [tf.concat(pair, 0) for pair in zip(real, fake, strict=True)]
        return tf.split(self._logits(both, labels if labels is None else tf.concat([labels, labels], 0)), 2)

    def _regularisation(self, network: keras.Model) -> tf.Tensor:
        return sum(tf.cast(loss, tf.float32) for loss in network.losses) / self.replica.replicas


def _tape_for(network: keras.Model) -> tf.GradientTape:
    """A tape that spends nothing on the other player's weights."""
    tape = tf.GradientTape(watch_accessed_variables=False)
    with tape:
        tape.watch([weight.value for weight in network.trainable_weights])
    return tape


def _descend(optimizer: keras.Optimizer, network: keras.Model, tape: tf.GradientTape, loss: tf.Tensor) -> None:
    weights = network.trainable_weights
    optimizer.apply(tape.gradient(loss, weights), weights)
