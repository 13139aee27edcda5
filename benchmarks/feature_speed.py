"""Images a second through our feature networks, beside float32 PyTorch on the same weights. CPU only.

pip install torch
python benchmarks/feature_speed.py
"""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from turns import Loop, Tick, ratio, take_turns

from tfgan_restart.startup import start_tensorflow

IMAGES = np.random.default_rng(0).integers(0, 256, (16, 32, 32, 3), np.uint8)


def ours(tick: Tick, name: str, out: Path) -> None:
    start_tensorflow()
    from tfgan_restart.metrics.features import extract
    from tfgan_restart.pretrained.feature_network import load_network

    network = load_network(name)
    while True:
        np.save(out, extract(network, [IMAGES], len(IMAGES)).values)
        tick()


def pytorch(tick: Tick, weights: Path, channels_last: bool, out: Path) -> None:
    from torch_inception import make_network

    network = make_network(load_file(weights), channels_last)
    while True:
        np.save(out, network(IMAGES))
        tick()


def main() -> None:
    os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "CUDA_VISIBLE_DEVICES": ""}
    start_tensorflow()
    from tfgan_restart.pretrained.inception_v3 import WEIGHTS

    with tempfile.TemporaryDirectory() as scratch:
        our_file, their_file = Path(scratch, "ours.npy"), Path(scratch, "theirs.npy")
        loops: dict[str, Loop] = {
            "inception-v3": partial(ours, name="inception-v3", out=our_file),
            "PyTorch": partial(pytorch, weights=WEIGHTS.download(), channels_last=False, out=their_file),
            "PyTorch, channels last": partial(pytorch, weights=WEIGHTS.download(), channels_last=True, out=their_file),
            "quick": partial(ours, name="quick", out=Path(scratch, "quick.npy")),
        }
        times = take_turns(loops, rounds=7, steps=1)
        difference = np.linalg.norm(np.load(our_file) - np.load(their_file)) / np.linalg.norm(np.load(their_file))
    for name, seconds in times.items():
        speed = len(IMAGES) / np.median(seconds)
        print(f"{name:24}{speed:7.1f} images/s   time against ours: {ratio(seconds, times['inception-v3'])}")
    print(f"The two networks' features differ by {difference:.0e}.")


if __name__ == "__main__":
    main()
