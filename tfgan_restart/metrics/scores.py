"""Every score of one comparison, with how it was measured."""

import logging
from dataclasses import asdict, dataclass

from tfgan_restart.metrics.distances import frechet_distance, inception_score, kernel_distance
from tfgan_restart.metrics.features import Features
from tfgan_restart.metrics.neighbours import neighbourhood
from tfgan_restart.metrics.statistics import Statistics

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Scores:
    """A score is None where it does not apply, and a count where a statistics file does not give it."""

    fid: float
    kid: float | None = None
    inception_score: float | None = None
    precision: float | None = None
    recall: float | None = None
    density: float | None = None
    coverage: float | None = None
    features: str
    real_count: int | None
    fake_count: int | None

    def __str__(self) -> str:
        prefix = "quick-" if self.features == "quick" else ""  # its scale is its own
        rows = [
            (f"{prefix}FID", self.fid, ".2f"),
            (f"{prefix}KID", self.kid, ".5f"),
            ("Inception Score", self.inception_score, ".2f"),
            *((name, getattr(self, name), ".3f") for name in ("precision", "recall", "density", "coverage")),
        ]
        real, fake = ("an unknown number of" if n is None else f"{n:,}" for n in (self.real_count, self.fake_count))
        heading = f"{self.features} features of {real} real and {fake} generated images"
        return "\n".join([heading, *(f"  {name:<16}{value:{spec}}" for name, value, spec in rows if value is not None)])


def score(real: Features | Statistics, fake: Features | Statistics, network: str) -> Scores:
    real_moments, fake_moments = (s if isinstance(s, Statistics) else Statistics.of(s.values) for s in (real, fake))
    size = len(real_moments.mu)
    fewest = min(side.count or size for side in (real_moments, fake_moments))
    if fewest < size:
        logger.warning(
            "With fewer images (%d) than features (%d) the distance is biased upwards: compare only at equal counts.",
            fewest,
            size,
        )
    others = {}
    if isinstance(fake, Features) and fake.logits is not None:
        others["inception_score"] = inception_score(fake.logits)
    if isinstance(real, Features) and isinstance(fake, Features):
        others["kid"] = kernel_distance(real.values, fake.values)
        if shares := neighbourhood(real.values, fake.values):
            others |= asdict(shares)
    return Scores(
        fid=frechet_distance(real_moments, fake_moments),
        features=network,
        real_count=real_moments.count,
        fake_count=fake_moments.count,
        **others,
    )
