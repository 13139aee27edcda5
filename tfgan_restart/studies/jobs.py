"""Runs side by side, each in its own process with its share of the machine."""

import logging
import multiprocessing
import os
from collections import deque
from collections.abc import Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from tfgan_restart import progress
from tfgan_restart.errors import TrainingStopped
from tfgan_restart.hardware import core_numbers
from tfgan_restart.studies.records import FAILED, FINISHED, PENDING, Record, StudyFolder
from tfgan_restart.studies.trials import Trial
from tfgan_restart.studies.worker import Share, carry_out
from tfgan_restart.training.signals import StopRequest

# TensorFlow does not survive a fork.
PROCESSES = multiprocessing.get_context("spawn")

logger = logging.getLogger(__name__)


def shares(jobs: int, gpu_count: int) -> list[Share]:
    """Where there are more jobs than cores or GPUs, they take them in turn."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",")[:gpu_count] if visible else list(map(str, range(gpu_count)))

    def part(items: Sequence, job: int) -> tuple:
        # Equal parts, since the thread count changes the rounding and the GPU count must divide the batch.
        size = max(1, len(items) // jobs)
        return tuple(items[(job * size + index) % len(items)] for index in range(size if items else 0))

    return [Share(part(core_numbers(), job), part(gpus, job)) for job in range(jobs)]


def run_all(trials: Sequence[Trial], folder: StudyFolder, free: list[Share]) -> None:
    waiting = deque(trials)
    running: dict[int, tuple[BaseProcess, Trial, Share]] = {}
    lifeline, our_end = PROCESSES.Pipe(duplex=False)
    with StopRequest() as stop, progress.bar("Study" if trials else None, len(trials), "run") as bar:
        try:
            while (waiting or running) and stop.signal is None:
                while waiting and free:
                    trial, share = waiting.popleft(), free.pop()
                    if folder.read(trial).status == FAILED:
                        folder.forget_failure(trial)
                    started = PROCESSES.Process(target=carry_out, args=(trial, folder, share, lifeline))
                    started.start()
                    running[started.sentinel] = started, trial, share
                ended = wait(list(running), timeout=0.5)
                for sentinel in [sentinel for sentinel in running if sentinel in ended and stop.signal is None]:
                    process, trial, share = running.pop(sentinel)
                    process.join()
                    _note_end(trial, folder, process.exitcode)
                    free.append(share)
                    bar.update()
        finally:
            our_end.close()  # a run that is training saves first
            for process, _, _ in running.values():
                process.join()
    if waiting or running:
        raise TrainingStopped("Stopped and saved. The same command goes on from here.", stop.exit_code)


def _note_end(trial: Trial, folder: StudyFolder, exit_code: int | None) -> None:
    record = folder.read(trial)
    if record.status == PENDING:
        record = Record(FAILED, f"Its process was stopped (exit code {exit_code}), perhaps for lack of memory.")
        folder.write(trial, record)
    if record.status == FINISHED:
        note = ", collapsed" if record.scores.get("collapsed") else ""
        logger.info("%s: %s %.2f%s", trial, folder.scoring.score_name, record.scores["fid"], note)
    else:
        logger.warning("%s: %s. %s", trial, record.status, record.message)
