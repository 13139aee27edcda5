"""The toy game of Naganuma and Iiduka (2023), played by the real optimizers.

    python examples/toy_game.py [toy_game.png]

On f = (1 + x**2) * (100 - y**2), x descends and y ascends, from (2, -4) to the equilibrium (0, 0).
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure

from tfgan_restart import ConjugateGradient, PowerSchedule

RULES = ("fr", "prp", "hs", "dy", "hz", "hs-dy", "fr-prp")
OPTIMIZERS: dict[str, Callable[[Any], keras.Optimizer]] = {
    "SGD": keras.optimizers.SGD,
    "momentum 0.5": partial(keras.optimizers.SGD, momentum=0.5),
    **{f"CG {rule}": partial(ConjugateGradient, rule=rule) for rule in RULES},
}
# Of x and of y.
RATES = {"constant": (1e-3, 2e-2), "diminishing": (PowerSchedule(2e-3), PowerSchedule(1e-1))}


def objective(x: Any, y: Any) -> Any:
    return (1 + x**2) * (100 - y**2)


def play(optimizer: str, rates: str, updates: int = 1000) -> np.ndarray:
    """The points visited, as `[updates + 1, 2]`."""
    x, y = keras.Variable(2.0, dtype="float64"), keras.Variable(-4.0, dtype="float64")
    descender, ascender = map(OPTIMIZERS[optimizer], RATES[rates])
    descender.build([x])
    ascender.build([y])

    @tf.function(autograph=False)
    def take_turns() -> tf.Tensor:
        for player, variable, sign in [(descender, x, 1), (ascender, y, -1)]:
            with tf.GradientTape() as tape:
                loss = sign * objective(x.value, y.value)
            player.apply(tape.gradient(loss, [variable]), [variable])
        return tf.stack([x.value, y.value])

    return np.array([(x.numpy(), y.numpy()), *(take_turns().numpy() for _ in range(updates))])


def draw(paths: dict[str, dict[str, np.ndarray]], file: str) -> None:
    figure = Figure(figsize=(12, 6.5), layout="constrained")
    for (rates, by_optimizer), (trajectory, value, norm) in zip(paths.items(), figure.subplots(2, 3), strict=True):
        for name, path in by_optimizer.items():
            updates = np.arange(1, len(path) + 1)
            trajectory.plot(*path.T, label=name, linewidth=1)
            value.semilogx(updates, objective(*path.T), linewidth=1)
            norm.loglog(updates, np.hypot(*path.T), linewidth=1)
        trajectory.plot(0, 0, "k*")
        trajectory.set(title=f"Trajectory, {rates} rates", xlabel="x", ylabel="y")
        value.set(title="Objective (100 at the equilibrium)", xlabel="update")
        norm.set(title="Norm of (x, y)", xlabel="update", ylim=(1e-8, 10))
    figure.legend(*trajectory.get_legend_handles_labels(), loc="outside right center")
    figure.savefig(file, dpi=90)


def main(file: str = "toy_game.png") -> None:
    paths = {rates: {name: play(name, rates) for name in OPTIMIZERS} for rates in RATES}
    for rates, by_optimizer in paths.items():
        for name, path in by_optimizer.items():
            print(f"{rates:12} {name:13} ends {np.hypot(*path[-1]):.1e} from the equilibrium")
    draw(paths, file)
    print(f"Wrote {file}")


if __name__ == "__main__":
    main(*sys.argv[1:])
