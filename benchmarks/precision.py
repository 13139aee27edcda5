"""quick-FID of small runs in float32 and in bfloat16, over three seeds.

python benchmarks/precision.py
"""

import tempfile

from tfgan_restart import evaluate, train

# Small enough for a processor that emulates bfloat16.
SETTINGS = {"data": "digits", "image_size": 16, "width": 8, "steps": 1500, "sample_every": 1500}


def main() -> None:
    for seed in range(3):
        for precision in ("float32", "bfloat16"):
            with tempfile.TemporaryDirectory() as out:
                run = train(out, seed=seed, precision=precision, **SETTINGS)  # type: ignore[arg-type]
                print(f"seed {seed}, {precision}: {evaluate(run, features='quick', samples=1000).fid:.2f}", flush=True)


if __name__ == "__main__":
    main()
