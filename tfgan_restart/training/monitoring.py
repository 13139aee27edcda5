"""Scoring a run as it trains, within a tenth of its time, and keeping its best generator."""

import logging
import math
import time
from dataclasses import replace

import numpy as np

from tfgan_restart.errors import UserError, option
from tfgan_restart.inference.generators import Sampler
from tfgan_restart.metrics.distances import frechet_distance
from tfgan_restart.metrics.features import extract, extract_cached
from tfgan_restart.models.inputs import BATCH_SIZE
from tfgan_restart.pretrained.feature_network import FeatureNetwork, load_network
from tfgan_restart.runs.checkpoints import Checkpoint, load_sampled, save
from tfgan_restart.runs.folder import Run
from tfgan_restart.seeding import draw_subset
from tfgan_restart.settings.schema import Settings
from tfgan_restart.training.step import Stepper

_TIME_SHARE = 0.1
_MOST_SCORES = 20
# Shorter runs could not pay for loading the network, so they are spared its download.
_FEWEST_STEPS = 200
_FEWEST_SECONDS = 100
_DISTANCE_SECONDS = 2.0  # the two 768 x 768 decompositions of one score

logger = logging.getLogger(__name__)


class Monitor:
    """Every run uses seed 0 for its noise and real subset, as `evaluate` does, so that scores compare."""

    def __init__(self, network: FeatureNetwork, images: np.ndarray, samples: int, every: int) -> None:
        self.every = every
        self._network, self._samples = network, samples
        subset = draw_subset(0, samples, len(images))
        self._real = extract_cached(network, images, subset).statistics

    def score(self, sampler: Sampler) -> float:
        fake = extract(self._network, sampler.batches(self._samples, seed=0), self._samples)
        return frechet_distance(self._real, fake.statistics)

    def score_and_keep_best(self, run: Run, sampler: Sampler, candidate: Checkpoint) -> float:
        score = self.score(sampler)
        try:
            best = load_sampled(run, "best").score
        except UserError:  # none yet, or damaged
            best = math.inf
        if score < best:
            save(run.best_file, replace(candidate, score=score))
        return score


def plan_monitoring(
    settings: Settings, stepper: Stepper, images: np.ndarray, required: bool, chief: bool
) -> Monitor | None:
    """None if monitoring is off. Unless the user required it, whatever stands in its way only turns it off."""
    every = settings.monitor_every
    if every == 0 or stepper.step == settings.steps:
        return None
    # Every worker takes part in the steps that measure the pace.
    run_seconds = stepper.pace() * settings.steps if every is None and settings.steps >= _FEWEST_STEPS else 0.0
    if not chief:
        return None
    too_short = UserError(f"The run is too short to spare the time. {option('monitor_every')} turns it on.")
    try:
        if every is None and run_seconds < _FEWEST_SECONDS:
            raise too_short
        if len(images) < 2:
            raise UserError("A score needs at least two real images.")
        network = load_network("quick", settings.features_path)
        if every is None:
            cost = _seconds_per_score(network, Sampler.of(stepper.sampled, stepper.gan.space), settings)
            count = min(int(_TIME_SHARE * run_seconds / cost) - 1, _MOST_SCORES)  # one pays for the real images
            if count < 1:
                raise too_short
            every = math.ceil(settings.steps / count)
    except UserError as error:
        if required:
            raise UserError(f"{option('monitor_every')} cannot be met. {error}") from error
        logger.warning("Monitoring is off. %s", error)
        return None
    logger.info("Scoring quick-FID on %d samples every %d steps.", settings.monitor_samples, every)
    return Monitor(network, images, settings.monitor_samples, every)


def _seconds_per_score(network: FeatureNetwork, sampler: Sampler, settings: Settings) -> float:
    for _ in range(2):  # the first round compiles
        start = time.perf_counter()
        extract(network, sampler.batches(BATCH_SIZE, seed=0), BATCH_SIZE)
    return (time.perf_counter() - start) * settings.monitor_samples / BATCH_SIZE + _DISTANCE_SECONDS
