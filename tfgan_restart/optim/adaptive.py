"""A rate for the discriminator that restarts for a reason, and not by the clock."""

from typing import Any

import keras
from keras import ops
from keras.optimizers.schedules import LearningRateSchedule

Tensor = Any

_SMOOTHING = 0.98
_HALF_LIFE = 100  # steps


class AdaptiveRestarts(LearningRateSchedule):
    """The rate decays while the discriminator's smoothed lead is above `target`, and restarts when it is below.

    The lead is the share of pairs in which a real image scores higher than a generated one.
    """

    def __init__(self, initial_learning_rate: float, target: float, floor: float) -> None:
        self._initial, self._target, self._floor = initial_learning_rate, target, floor
        self.lead = keras.Variable(0.5, trainable=False, name="lead")
        self.height = keras.Variable(1.0, trainable=False, name="height")
        self.variables = [self.lead, self.height]

    def __call__(self, step: Tensor) -> Tensor:
        return self._initial * (self._floor + (1 - self._floor) * self.height)

    def observe(self, lead: Tensor) -> None:
        """Call it once a step, outside the replicas, with the lead over the whole batch."""
        smoothed = _SMOOTHING * self.lead + (1 - _SMOOTHING) * lead
        self.lead.assign(smoothed)
        self.height.assign(ops.where(smoothed > self._target, self.height * 0.5 ** (1 / _HALF_LIFE), 1.0))
