"""`compare`: check a study, run what is left of it, and report on all of it."""

from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from tfgan_restart.errors import UserError
from tfgan_restart.hardware import cluster_role
from tfgan_restart.metrics.features import check_features_fit
from tfgan_restart.models.catalog import has_backbone
from tfgan_restart.pretrained.catalog import MOBILENET
from tfgan_restart.pretrained.feature_network import load_network
from tfgan_restart.startup import start_keras
from tfgan_restart.studies import jobs, tables, worker
from tfgan_restart.studies.records import StudyFolder, defaults_of
from tfgan_restart.studies.report import write_report
from tfgan_restart.studies.study import Scoring, Study
from tfgan_restart.studies.trials import Trial, fitted_to_data, plan_trials
from tfgan_restart.studies.verdicts import Arm, Result, judge
from tfgan_restart.training.plan import check_batch_divides


@dataclass(frozen=True)
class Comparison:
    study: Study
    folder: StudyFolder
    trials: list[Trial]
    own: list[Trial]  # this shard's
    shares: list[worker.Share]
    device: str

    def left(self) -> list[Trial]:
        return [trial for trial in self.own if not self.folder.read(trial).is_final]

    def run(self, file: Path | None) -> None:
        self.folder.create(file, self.device)
        jobs.run_all(self.left(), self.folder, list(self.shares))

    def report(self, title: str) -> list[Arm]:
        with FileLock(self.folder.lock_file):  # so that the last shard to write has seen every record
            results = [Result(trial, self.folder.read(trial)) for trial in self.trials]
            arms = judge(results, self.study.baseline)
            tables.write_results(self.folder.results_file, [result for arm in arms for result in arm.results])
            write_report(self.folder, title, self.study, arms)
        return arms


def prepare(study: Study, out: Path, job_count: int, shard: tuple[int, int], other_data: bool) -> Comparison:
    """Checks everything that can be checked, and writes nothing to `out`."""
    defaults = defaults_of(out)
    study = study.scored_by_default(defaults["evaluate"])
    folder = StudyFolder(out, study.evaluate)
    folder.check_usable()
    if cluster_role() is not None:
        raise UserError("A study spreads over machines with --shard. Unset TF_CONFIG.")
    gpu_count = _leave_gpus_to_jobs()
    device = "GPU" if gpu_count else "CPU"
    if other_data:
        study = fitted_to_data(study)
    trials = list(map(folder.under_its_first_name, plan_trials(study, defaults, defaults.get("sized_for", device))))
    shares = jobs.shares(job_count, gpu_count)
    number, count = shard
    comparison = Comparison(study, folder, trials, trials[number - 1 :: count], shares, device)
    left = [trial.settings for trial in comparison.left()]
    for settings in left:
        check_batch_divides(settings, settings.replicas or len(shares[0].gpus) or 1)

    for path in {settings.backbone_path for settings in left if has_backbone(settings.model)}:
        MOBILENET.read(None if path is None else Path(path))
    needed = [study.evaluate] * bool(left) + [
        Scoring.of_monitor(settings) for settings in left if settings.monitor_every
    ]
    for features, path in {(name, how.arguments(name)["features_path"]) for how in needed for name in how.features}:
        check_features_fit(load_network(features, path), study.evaluate.samples)
    return comparison


def _leave_gpus_to_jobs() -> int:
    start_keras()
    import tensorflow as tf

    if gpus := tf.config.list_physical_devices("GPU"):
        tf.config.set_visible_devices([], "GPU")
    return len(gpus)
