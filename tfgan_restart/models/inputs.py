"""What a generator takes, as one type for the step, calibration, sampling and export."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfgan_restart.seeding import Purpose, random_state

BATCH_SIZE = 64


@dataclass(frozen=True)
class Inputs:
    """A batch, as arrays or tensors."""

    latents: Any  # standard normal, [N, latent]

    def through(self, generator: Any, training: bool) -> Any:
        return generator(self.latents, training=training)


def draw_inputs(latent_size: int, count: int, seed: int, purpose: Purpose = Purpose.SAMPLES) -> Iterator[Inputs]:
    """A batch at a time. A larger count only adds to the end."""
    state = random_state(seed, purpose)
    for start in range(0, count, BATCH_SIZE):
        yield Inputs(state.standard_normal((min(BATCH_SIZE, count - start), latent_size)).astype(np.float32))
