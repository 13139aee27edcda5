"""Draws the figures of results.md from the folders of the two studies in studies/deer.

python docs/draw_results.py runs/restarts runs/conjugate-gradient
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tfgan_restart.runs.metrics_log import SCORE, read_metrics

IMAGES = Path(__file__).with_name("images")
LOSSES = {
    "d_loss": "(a) discriminator's loss",
    "g_loss": "(b) generator's loss",
    "d_loss_fake": "(c) on generated images",
    "d_loss_real": "(d) on real images",
}
POINTS = 100

Arms = dict[str, list[dict[str, np.ndarray]]]


def metrics_by_arm(folder: Path) -> Arms:
    arms: Arms = defaultdict(list)
    with (folder / "results.csv").open() as file:
        for row in csv.DictReader(file):
            if row["status"] == "finished":
                arms[row["arm"]].append(read_metrics(folder / "runs" / row["run"] / "metrics.csv"))
    return arms


def draw(axes: Axes, arms: Arms, column: str, title: str) -> None:
    """The mean over seeds, in a band from the lowest to the highest."""
    for name, runs in arms.items():
        logged = ~np.isnan(runs[0][column])
        rows = np.array([runs[0]["step"], *(run[column] for run in runs)])[:, logged]
        steps, *values = rows.reshape(len(rows), min(POINTS, rows.shape[1]), -1).mean(axis=2)
        axes.plot(steps, np.mean(values, 0), label=name)
        axes.fill_between(steps, np.min(values, 0), np.max(values, 0), alpha=0.15)
    axes.set(title=title, xlabel="step", ylim=(0, None))
    axes.grid(alpha=0.3)


if __name__ == "__main__":
    restarts, conjugate = (metrics_by_arm(Path(folder)) for folder in sys.argv[1:])
    figure = Figure((9, 5.5), layout="constrained")
    for axes, (column, title) in zip(figure.subplots(2, 2).flat, LOSSES.items(), strict=True):
        draw(axes, restarts, column, title)
    figure.axes[0].legend()
    figure.savefig(IMAGES / "restart-losses.png", dpi=90)

    figure = Figure((6, 3.3), layout="constrained")
    draw(axes := figure.subplots(), conjugate, SCORE, "quick-FID while training")
    axes.legend()
    figure.savefig(IMAGES / "conjugate-gradient.png", dpi=90)
