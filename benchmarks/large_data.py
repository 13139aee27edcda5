"""How preparing and training grow with the number of images, on JPEGs of CelebA's size. Linux only.

python benchmarks/large_data.py

It needs about 8 GB of temporary disk space.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from tfgan_restart import load_images

COUNTS = (2_000, 20_000, 200_000)
OVERHEAD = Path(__file__).with_name("overhead.py")


def jpeg(seed: int) -> bytes:
    file = io.BytesIO()
    coarse = np.random.default_rng(seed).integers(0, 256, (12, 10, 3), np.uint8)
    Image.fromarray(coarse).resize((178, 218), Image.Resampling.BICUBIC).save(file, "JPEG")
    return file.getvalue()


def main() -> None:
    pool = [jpeg(seed) for seed in range(500)]
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["TFGAN_RESTART_CACHE"] = scratch
            folder = Path(scratch, "faces")
            folder.mkdir()
            for number in range(count):
                (folder / f"{number:06}.jpg").write_bytes(pool[number % len(pool)])
            for state in ("prepared", "found in the cache"):
                start = time.perf_counter()
                load_images(folder, 64, crop="face")
                print(f"{count:,} images {state} in {time.perf_counter() - start:.1f} s", flush=True)
            flags = [
                "--crop",
                "face",
                "--model",
                "dcgan",
                "--width",
                "4",
                "--batch-size",
                "64",
                "--steps",
                "200",
                "--monitor-every",
                "0",
            ]
            command = [sys.executable, str(OVERHEAD), "--data", str(folder), "--out", f"{scratch}/run", *flags]
            print(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1])


if __name__ == "__main__":
    main()
