"""Each player's optimizer and schedule, as a run's settings describe them."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras.optimizers.schedules import LearningRateSchedule

from tfgan_restart.errors import UserError, option
from tfgan_restart.optim.catalog import OPTIMIZERS, SCHEDULES
from tfgan_restart.seeding import Purpose, random_state
from tfgan_restart.settings.schema import Settings
from tfgan_restart.settings.types import MAX_RATE

_NEAR_ZERO = 0.01  # of the first rate
_RATES_CHECKED = 100_000


@dataclass(frozen=True)
class Player:
    name: str
    settings: Settings

    def optimizer(self) -> keras.Optimizer:
        return OPTIMIZERS.build(self._own["optimizer"], self._schedule(), self._own)

    def rates(self, first_step: int = 0) -> np.ndarray:
        """The rates from `first_step` to the run's end: all of them, or of a long run a random draw."""
        schedule, end = self._schedule(), self.settings.steps
        if not callable(schedule):
            return np.array([schedule])
        if end - first_step <= _RATES_CHECKED:
            steps = np.arange(first_step, end)
        else:  # evenly spaced steps could all fall on the cycles' troughs
            steps = random_state(0, Purpose.SAMPLES).randint(first_step, end, _RATES_CHECKED)
        return np.asarray(schedule(steps * self._updates_per_step))

    def check_rates(self) -> str | None:
        """Refuses rates that would overflow. Returns a warning about rates that are mostly near zero."""
        rates = self.rates()
        if rates.max() > MAX_RATE:
            raise UserError(
                f"The {self.name}'s rate would overflow, passing {MAX_RATE:g} within the run. Lower "
                f"{option('peak_factor')} or lengthen {option('period')}."
            )
        idle = np.mean(rates < _NEAR_ZERO * self._own["rate"])
        if idle <= 0.5:
            return None
        return f"the {self.name}'s rate is near zero (under {_NEAR_ZERO:.0%} of its start) for {idle:.0%} of the run."

    def _schedule(self) -> LearningRateSchedule | float:
        """Settings count steps, while a schedule counts its optimizer's updates."""
        lengths = {"period": int(self.settings.period.amount), "decay_every": self.settings.decay_every}
        in_updates = {key: steps * self._updates_per_step for key, steps in lengths.items()}
        return SCHEDULES.build(self._own["schedule"], self._own["rate"], self._own | in_updates)

    @property
    def _updates_per_step(self) -> int:
        return self.settings.d_updates if self.name == "discriminator" else 1

    @property
    def _own(self) -> dict[str, Any]:
        """The settings, with this player's under their bare names: `rate` for `d_rate`."""
        values, prefix = vars(self.settings), f"{self.name[0]}_"
        return values | {key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)}


def players(settings: Settings) -> tuple[Player, Player]:
    return Player("generator", settings), Player("discriminator", settings)
