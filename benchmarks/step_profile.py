"""Run `tfgan-restart train` with the given flags for a few steps, and report which operations take their time.

python benchmarks/step_profile.py --data photos --threads 1
"""

import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any
from unittest.mock import patch

from tfgan_restart.cli import main as command
from tfgan_restart.support.startup import start_tensorflow

WARM_UP, STEPS, SHOWN = 3, 5, 25


def seconds_by_operation(folder: Path) -> dict[str, list[float]]:
    from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

    found = defaultdict(list)
    for plane in XSpace.FromString(next(folder.rglob("*.xplane.pb")).read_bytes()).planes:
        for event in (event for line in plane.lines if line.name.startswith("tf_Compute") for event in line.events):
            if kind := plane.event_metadata[event.metadata_id].display_name:
                found[kind].append(event.duration_ps / 1e12)
    return found


def main() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    start_tensorflow()
    import tensorflow as tf

    from tfgan_restart.training.trainer import Trainer

    advance = Trainer.advance

    def profiled(trainer: Trainer, **arguments: Any) -> Any:
        if trainer.step == WARM_UP:
            tf.profiler.experimental.start(scratch)
        result = advance(trainer, **arguments)
        if trainer.step == WARM_UP + STEPS:
            tf.profiler.experimental.stop()
        return result

    with tempfile.TemporaryDirectory() as scratch, patch.object(Trainer, "advance", profiled):
        brief = [f"--steps={WARM_UP + STEPS}", "--sample-every=100", f"--out={scratch}/run"]
        command(["train", *sys.argv[1:], *brief], standalone_mode=False)
        found = seconds_by_operation(Path(scratch))
    total = sum(map(sum, found.values()))
    print(f"{'operation':42}{'calls':>7}{'ms':>8}{'share':>7}")
    for kind, times in sorted(found.items(), key=lambda item: -sum(item[1]))[:SHOWN]:
        print(f"{kind:42}{len(times) // STEPS:7}{1000 * sum(times) / STEPS:8.1f}{sum(times) / total:7.1%}")
    print(f"{'all':42}{sum(map(len, found.values())) // STEPS:7}{1000 * total / STEPS:8.1f}")


if __name__ == "__main__":
    main()
