"""Kill a run with SIGKILL at 20 random moments, and compare it with one left alone.

python benchmarks/kills.py
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tfgan_restart.runs.checkpoints import load_last
from tfgan_restart.runs.folder import Run

KILLS = 20
TRAIN = [sys.executable, "-m", "tfgan_restart", "train"]
# Frequent checkpoints and grids, so that many kills land within a write.
FLAGS = ["--model", "sngan", "--g-optimizer", "cg-hz", "--d-updates", "2", "--image-size", "16", "--width", "32"]
FLAGS += ["--d-schedule", "restart", "--period", "20", "--checkpoint-every", "3", "--sample-every", "10"]
FLAGS += ["--batch-size", "64"]


def lines(run: Run) -> list[list[str]]:
    """`metrics.csv` without its times."""
    text = run.metrics_file.read_text() if run.metrics_file.exists() else ""
    return [line.split(",")[:1] + line.split(",")[2:] for line in text.splitlines()]


def main() -> None:
    moments = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        killed, alone = Run(Path(scratch, "killed")), Run(Path(scratch, "alone"))
        for number in range(KILLS):
            words = ["--resume", killed.path] if killed.exists() else ["--out", killed.path, *FLAGS]
            before = len(lines(killed))
            process = subprocess.Popen([*TRAIN, *map(str, words)], stderr=subprocess.DEVNULL)
            if number % 4 == 3:  # while it starts or restores
                time.sleep(moments.uniform(0, 12))
            else:
                while len(lines(killed)) <= max(before, 1) and process.poll() is None:
                    time.sleep(0.05)
                time.sleep(moments.uniform(0, 3))
            process.kill()
            partial = process.wait() and len(list(killed.path.rglob("*.partial")))
            print(
                f"kill {number + 1}: exit {process.returncode}, {len(lines(killed)) - 1} rows, {partial} partial files"
            )

        steps = ["--steps", str(len(lines(killed)) + 10)]
        for words in (["--resume", killed.path], ["--out", alone.path, *FLAGS]):
            subprocess.run([*TRAIN, *map(str, words), *steps], capture_output=True, check=True)
        np.testing.assert_equal(load_last(killed).state, load_last(alone).state)
        np.testing.assert_equal(lines(killed), lines(alone))
        grids = [{grid.name: grid.read_bytes() for grid in run.samples.iterdir()} for run in (killed, alone)]
        np.testing.assert_equal(grids[0], grids[1])
        print(f"After {steps[1]} steps the checkpoint, the rows and {len(grids[0])} grids are identical.")


if __name__ == "__main__":
    main()
