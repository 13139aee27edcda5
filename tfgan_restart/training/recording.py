"""Everything that a run writes as it trains: metrics, pictures and checkpoints."""

import time
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from tfgan_restart.data.loading import ImageSet
from tfgan_restart.errors import Diverged, TrainingStopped, brief, command, option
from tfgan_restart.inference.diagnosing import diagnose
from tfgan_restart.inference.generators import Sampler
from tfgan_restart.inference.grids import Layout
from tfgan_restart.inference.pictures import write_picture
from tfgan_restart.runs.checkpoints import SAMPLED, Checkpoint, save_last
from tfgan_restart.runs.config import Config
from tfgan_restart.runs.folder import Run
from tfgan_restart.runs.metrics_log import SCORE, MetricsLog, read_metrics, read_rows
from tfgan_restart.support.files import NO_ROOM
from tfgan_restart.support.seeding import draw_subset
from tfgan_restart.training.curves import draw_curves
from tfgan_restart.training.monitoring import Monitor
from tfgan_restart.training.trainer import Trainer
from tfgan_restart.training.verdict import CollapseWatch, give_verdict

_CURVES_EVERY_SECONDS = 110


class Unwritable(TrainingStopped):
    pass


def diverged(run: Run, step: int) -> Diverged:
    return Diverged(
        f"Training diverged at step {step}: a loss or weight is not finite. The last good checkpoint is intact. "
        f"Try a lower {option('d_rate')} and {option('g_rate')}, afresh or with: "
        f"{command('train', init_from=run.path)}",
        step,
    )


class Recorder:
    """Writes each step's row, pictures and checkpoint. That comes last, so a resumed run finds all before it."""

    def __init__(
        self,
        run: Run,
        config: Config,
        trainer: Trainer,
        monitor: Monitor | None,
        data: ImageSet,
        seconds: float,
    ) -> None:
        self._run, self._config, self._settings = run, config, config.settings
        self._trainer, self._monitor, self._data = trainer, monitor, data
        self._seconds = seconds
        self._score: float | None = None

    def __enter__(self) -> Self:
        run, settings = self._run, self._settings
        self._sampler = Sampler.of(self._trainer.sampled, self._config.space)
        self._watch = CollapseWatch(run, settings, self._sampler, self._data)
        if not run.exists():
            write_picture(run.samples / "real.png", self._real_grid())
            self._trainer.update_sampled()
            self._save()
        elif self._trainer.step == settings.steps:  # --steps may have ended the run where it had stopped
            self._trainer.update_sampled()
            self._draw_grid()
        earlier = read_rows(run.metrics_file) if run.metrics_file.exists() else ([], [])  # may refuse, so it is first
        self._config.write(run.config_file)
        for outdated in (run.verdict_file, run.diagnostics_file):
            outdated.unlink(missing_ok=True)
        columns = self._trainer.columns + ([SCORE] if settings.monitor_every or run.best_file.exists() else [])
        self._log = MetricsLog(run, columns, self._trainer.step, earlier)
        self._saved_at = self._drawn_at = self._step_began = time.perf_counter()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._log.close()
        if error is None or (isinstance(error, TrainingStopped) and not isinstance(error, Unwritable)):
            metrics = read_metrics(self._run.metrics_file)
            draw_curves(self._run.curves_file, metrics)
            if error is None:
                diagnostics = diagnose(self._sampler, self._trainer.step, self._data)
                give_verdict(self._run, self._config, diagnostics, metrics)

    def record(self, row: dict[str, float], stopping: bool) -> None:
        try:
            self._record(row, stopping)
        except OSError as error:
            remedy = "Free some space" if error.errno in NO_ROOM else "Mend that"
            raise Unwritable(
                f"The run cannot be written ({brief(error)}). Its last checkpoint is intact. {remedy}, "
                f"then: {self._run.resume_command()}"
            ) from error

    def _record(self, row: dict[str, float], stopping: bool) -> None:
        step, settings, now = self._trainer.step, self._settings, time.perf_counter()
        self._seconds += now - self._step_began

        def due(every: int | None) -> bool:
            return (
                step == settings.steps
                or (stopping and self._trainer.gan.stop_training)
                or bool(every and step % every == 0)
            )

        monitor = self._monitor if due(settings.monitor_every) else None
        draws = due(settings.sample_every)
        # A checkpoint comes early where it can share the averaged generator, which takes a second to make.
        wait = 60 * settings.checkpoint_minutes / (2 if monitor or draws else 1)
        saves = stopping or due(settings.checkpoint_every) or now - self._saved_at > wait
        if monitor or draws or saves:
            self._trainer.update_sampled()
            sampled = self._checkpoint(whole=False)
            self._watch.look(sampled)
        if monitor:
            self._score = monitor.score_and_keep_best(self._run, self._sampler, sampled)
            row = row | {SCORE: self._score}
        self._log.add(step, self._seconds, row)
        if draws:
            self._log.add_picture(step, self._draw_grid())
        if saves:
            self._log.sync(step)
            self._save()
            self._saved_at = now
            if now - self._drawn_at > _CURVES_EVERY_SECONDS and step < settings.steps and not stopping:
                draw_curves(self._run.curves_file, read_metrics(self._run.metrics_file))
                self._drawn_at = now
        self._step_began = time.perf_counter()

    def summary(self, row: dict[str, float]) -> str:
        text = f"d_loss {row['d_loss']:.2f}, g_loss {row['g_loss']:.2f}, d_rate {row['d_rate']:.1e}"
        return text if self._score is None else f"{text}, quick-FID {self._score:.2f}"

    def _checkpoint(self, whole: bool) -> Checkpoint:
        trainer = self._trainer
        state = (trainer.state() if whole else {}) | {SAMPLED: trainer.sampled.get_weights()}
        checkpoint = Checkpoint(trainer.step, self._seconds, state)
        if not checkpoint.is_finite():  # a step's losses come before its last update
            raise diverged(self._run, trainer.step)
        return checkpoint

    def _save(self) -> None:
        save_last(self._run, self._checkpoint(whole=True))

    def _real_grid(self) -> Image.Image:
        layout, labels = (
            Layout.preview(list(self._config.classes), self._sampler.image_shape),
            self._trainer.batches.labels,
        )
        if not layout.classes:
            layout = Layout(min(layout.count, len(labels)))
        rows = [np.flatnonzero(labels == label) for label in range(len(layout.classes) or 1)]
        chosen = [np.resize(row[draw_subset(0, layout.latent_count, len(row))], layout.latent_count) for row in rows]
        return layout.draw(self._data.images[np.concatenate(chosen)])

    def _draw_grid(self) -> Path:
        write_picture(file := self._run.grid_file(self._trainer.step), self._sampler.grid())
        return file
