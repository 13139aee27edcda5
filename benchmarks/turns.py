"""Times loops that run in processes of their own, taking turns so that a noisy machine slows all alike."""

import multiprocessing
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection

import numpy as np

Tick = Callable[[], None]
Loop = Callable[[Tick], None]  # calls the tick after each of its steps, for ever

_WARM_UP_STEPS = 2


def take_turns(loops: Mapping[str, Loop], rounds: int, steps: int) -> dict[str, np.ndarray]:
    """Each loop's median seconds per step in each round."""
    context = multiprocessing.get_context("spawn")
    pipes, processes = {}, []
    for name, loop in loops.items():
        pipes[name], theirs = context.Pipe()
        processes.append(context.Process(target=_serve, args=(loop, theirs, steps), daemon=True))
        processes[-1].start()
        theirs.close()
    for pipe in pipes.values():
        pipe.recv()  # warm
    times: dict[str, list[float]] = {name: [] for name in loops}
    for number in range(rounds):
        for name in np.random.default_rng(number).permutation(list(loops)):
            pipes[name].send(True)
            times[name].append(pipes[name].recv())
    for pipe, process in zip(pipes.values(), processes, strict=True):
        pipe.send(False)
        process.join()
    return {name: np.array(values) for name, values in times.items()}


def ratio(times: np.ndarray, baseline: np.ndarray) -> str:
    """The median over rounds, and the middle half."""
    low, median, high = np.percentile(times / baseline, [25, 50, 75])
    return f"{median:.3f} ({low:.2f} to {high:.2f})"


def _serve(loop: Loop, pipe: Connection, steps: int) -> None:
    stamps: list[float] = []
    wanted = _WARM_UP_STEPS

    def tick() -> None:
        nonlocal wanted
        stamps.append(time.perf_counter())
        if len(stamps) == wanted:
            pipe.send(float(np.median(np.diff(stamps))))
            if not pipe.recv():
                raise SystemExit
            stamps.clear()
            wanted = steps + 1  # a turn's first step refills the caches, and is not timed

    loop(tick)
