"""Peak memory and time of all scores for 50,000 against 50,000 synthetic features. Linux only.

python benchmarks/scoring_memory.py
"""

import resource
import time

import numpy as np

from tfgan_restart.metrics.features import Features
from tfgan_restart.metrics.scores import score

COUNT = 50_000


def main() -> None:
    rng = np.random.default_rng(0)
    real, fake, logits = (rng.standard_normal((COUNT, size), np.float32) for size in (2048, 2048, 1008))
    start = time.perf_counter()
    print(score(Features(real), Features(fake, logits), "inception-v3"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"{time.perf_counter() - start:.0f} s, peak memory {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
