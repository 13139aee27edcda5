"""Each player's optimizer and schedule, as a run's settings describe them."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras.optimizers.schedules import ExponentialDecay, LearningRateSchedule

from tfgan_restart.errors import UserError
from tfgan_restart.optim.conjugate_gradient import ConjugateGradient
from tfgan_restart.optim.schedules import PowerSchedule, RestartSchedule
from tfgan_restart.runs.settings import MAX_RATE, Settings
from tfgan_restart.seeding import Purpose, random_state

_NEAR_ZERO = 0.01  # of the first rate
_RATES_CHECKED = 100_000


@dataclass(frozen=True)
class Player:
    name: str
    settings: Settings

    def optimizer(self) -> keras.Optimizer:
        settings, name, rate = self.settings, self._own("optimizer"), self._schedule()
        if name == "adam":
            return keras.optimizers.Adam(rate, settings.adam_beta1, settings.adam_beta2, epsilon=1e-8)
        if name in ("sgd", "momentum"):
            return keras.optimizers.SGD(rate, settings.momentum if name == "momentum" else 0.0)
        return ConjugateGradient(
            rate,
            rule=name.removeprefix("cg-"),
            max_beta=settings.cg_max_beta,
            beta_scale=settings.cg_beta_scale,
            mu=settings.cg_mu,
            scope=settings.cg_scope,
            radius=settings.cg_radius,
        )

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
                f"The {self.name}'s rate would overflow, passing {MAX_RATE:g} within the run. Lower --peak-factor "
                "or lengthen --period."
            )
        idle = np.mean(rates < _NEAR_ZERO * self._own("rate"))
        if idle <= 0.5:
            return None
        return f"the {self.name}'s rate is near zero (under {_NEAR_ZERO:.0%} of its start) for {idle:.0%} of the run."

    def _schedule(self) -> LearningRateSchedule | float:
        """Settings count steps, while a schedule counts its optimizer's updates."""
        settings, rate, updates = self.settings, self._own("rate"), self._updates_per_step
        match self._own("schedule"):
            case "restart":
                shape = (settings.period_factor, settings.peak_factor, settings.floor, settings.growth)
                return RestartSchedule(rate, int(settings.period) * updates, *shape)
            case "power":
                return PowerSchedule(rate, self._own("power"))
            case "step":
                return ExponentialDecay(rate, settings.decay_every * updates, settings.decay_factor, staircase=True)
        return rate

    @property
    def _updates_per_step(self) -> int:
        return self.settings.d_updates if self.name == "discriminator" else 1

    def _own(self, setting: str) -> Any:
        return getattr(self.settings, f"{self.name[0]}_{setting}")


def players(settings: Settings) -> tuple[Player, Player]:
    return Player("generator", settings), Player("discriminator", settings)
