"""A trained generator, from a run or a SavedModel, as a function from latents to uint8 images."""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfgan_restart.errors import UserError, brief, option
from tfgan_restart.models.inputs import BATCH_SIZE, Inputs, draw_inputs
from tfgan_restart.pretrained.saved_models import load_saved_model
from tfgan_restart.runs.checkpoints import SAMPLED, load_sampled
from tfgan_restart.runs.folder import ABOUT_FILE, Run, is_saved_model
from tfgan_restart.runs.stored_networks import read_network

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sampler:
    serve: Any  # latents=float32 [N, latent] -> {"images": uint8}
    latent_size: int
    step: int | None = None  # how long it trained, where that is known
    model: str | None = None

    @classmethod
    def of(
        cls, generator: keras.Model, latent_size: int, step: int | None = None, model: str | None = None
    ) -> "Sampler":
        @tf.function(input_signature=[tf.TensorSpec((None, latent_size), tf.float32, name="latents")], autograph=False)
        def serve(latents: tf.Tensor) -> dict[str, tf.Tensor]:
            images = tf.cast(Inputs(latents).through(generator, training=False), tf.float32)
            return {"images": tf.cast(tf.round(tf.clip_by_value(127.5 * (images + 1), 0, 255)), tf.uint8)}

        return cls(serve, latent_size, step, model)

    def render(self, batches: Iterable[Inputs]) -> Iterator[np.ndarray]:
        """Batches are padded to one size, because kernels for other sizes round differently."""
        for inputs in batches:
            count = len(inputs.latents)
            padded = {name: np.resize(rows, (BATCH_SIZE, *rows.shape[1:])) for name, rows in vars(inputs).items()}
            yield self.serve(**padded)["images"].numpy()[:count]

    def batches(self, count: int, seed: int) -> Iterator[np.ndarray]:
        return self.render(draw_inputs(self.latent_size, count, seed))

    def draw(self, count: int, seed: int) -> np.ndarray:
        return np.concatenate(list(self.batches(count, seed)))


def read_generator(run: Run, weights: str) -> tuple[keras.Model, Sampler]:
    """A run's generator as it is sampled."""
    settings = run.read_config().settings
    checkpoint = load_sampled(run, weights)
    if not checkpoint.step:
        raise UserError(
            f"{run.path} has saved no trained generator: it diverged or was killed before its first checkpoint, or "
            "has only just begun. Wait for one, or train again."
        )
    generator = read_network(run, "generator")
    generator.set_weights(checkpoint.state[SAMPLED])
    logger.log(
        logging.WARNING if weights == "last" and checkpoint.step < settings.steps else logging.INFO,
        "Using the %s generator of %s, from step %d of %d.",
        weights,
        run.path,
        checkpoint.step,
        settings.steps,
    )
    return generator, Sampler.of(generator, settings.latent_size, checkpoint.step, settings.model)


def open_sampler(path: Path, weights: str = "last") -> Sampler:
    if not is_saved_model(path):
        return read_generator(Run(path), weights)[1]
    if weights != "last":
        raise UserError(f"{path} is a SavedModel, which holds one generator. Leave out {option('weights')}.")
    try:
        model = load_saved_model(path)
        signature = model.signatures["serving_default"]
        latent_size = signature.structured_input_signature[1]["latents"].shape[1]
        if signature.structured_outputs["images"].dtype != tf.uint8:
            raise ValueError("its images are not uint8")
    except UserError:
        raise
    except Exception as error:  # a SavedModel of another kind can fail in any way
        raise UserError(
            f"{path} is not a SavedModel from latents to images ({brief(error)}). Give one that export wrote."
        ) from error
    about = json.loads((path / ABOUT_FILE).read_bytes()) if (path / ABOUT_FILE).exists() else {}
    # Going through the model keeps it, and so its variables, alive.
    return Sampler(
        lambda latents: model.signatures["serving_default"](latents=tf.constant(latents, tf.float32)),
        latent_size,
        about.get("step"),
        about.get("model"),
    )
