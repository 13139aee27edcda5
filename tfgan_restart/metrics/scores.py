"""Every score of one comparison, with how it was measured."""

import logging
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from tfgan_restart.metrics.catalog import SCORES
from tfgan_restart.metrics.features import Features
from tfgan_restart.metrics.statistics import Statistics
from tfgan_restart.metrics.variety import is_collapsed
from tfgan_restart.pretrained.catalog import NETWORKS

logger = logging.getLogger(__name__)


class Scores(SimpleNamespace):
    """An attribute for each of `SCORES`, and `collapsed`, `features`, `real_count` and `fake_count`."""

    step: int | None = None  # of the generator, where that is known

    def __str__(self) -> str:
        real, fake = ("an unknown number of" if n is None else f"{n:,}" for n in (self.real_count, self.fake_count))
        rows = [
            f"  {(part.label or name).format(NETWORKS[self.features]):<16}{value:.{part.decimals}f}"
            for name, part in SCORES.items()
            if (value := getattr(self, name)) is not None
        ]
        rows += ["  collapsed: the samples vary far less than the real images"] * is_collapsed(self.variety)
        when = "" if self.step is None else f", at step {self.step:,}"
        return "\n".join([f"{self.features} features of {real} real and {fake} generated images{when}", *rows])


def score(
    real: Features | Statistics, fake: Features | Statistics, network: str, more: Mapping[str, Any] = {}
) -> Scores:
    """`more` has any other inputs that the scores name."""
    known = dict(more)
    for name, side in [("real", real), ("fake", fake)]:
        if isinstance(side, Features):
            known |= {name: side.values, f"{name} logits": side.logits}
        known[f"{name} statistics"] = side.statistics if isinstance(side, Features) else side
    counts = {f"{name}_count": known[f"{name} statistics"].count for name in ("real", "fake")}
    size = len(known["real statistics"].mu)
    if (fewest := min(count or size for count in counts.values())) < size:
        logger.warning(
            "With fewer images (%d) than features (%d) the distance is biased upwards: compare only at equal counts.",
            fewest,
            size,
        )
    results: dict[str, Any] = {}  # by target, since some scores come from one computation
    for name, part in SCORES.items():
        if part.target not in results and all(known.get(key) is not None for key in part.inputs):
            results[part.target] = SCORES.load(name)(*(known[key] for key in part.inputs))
    values = {name: results.get(part.target) for name, part in SCORES.items()}
    values = {name: getattr(value, name, value) for name, value in values.items()}
    collapsed = None if values["variety"] is None else is_collapsed(values["variety"])
    return Scores(**values, collapsed=collapsed, features=network, **counts)
