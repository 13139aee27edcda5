"""`export`: a run's generator as files that need none of our code."""

import json
import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from tfgan_restart.errors import UserError, option
from tfgan_restart.inference.findings import Findings
from tfgan_restart.inference.scored_sets import training_data
from tfgan_restart.runs.folder import ABOUT_FILE, Run
from tfgan_restart.startup import start_keras
from tfgan_restart.storage import atomic_folder, is_vacant, unused

if TYPE_CHECKING:
    from tfgan_restart.inference.generators import Sampler

KERAS_FILE = "generator.keras"

logger = logging.getLogger(__name__)


def export(run: str | os.PathLike[str], out: str | os.PathLike[str] | None = None, weights: str = "last") -> Path:
    """Write a SavedModel with `generator.keras` beside its files, and return the folder.

    Args:
        run: A run folder.
        out: A new or empty folder. The default is a free name under `saved_models/`.
        weights: `"last"`, `"best"` for a run that was monitored, or `"before-collapse"`.
    """
    source = Run(run)
    source.read_config()
    folder = unused(Path("saved_models") / source.path.resolve().name) if out is None else Path(out).expanduser()
    if not is_vacant(folder):
        raise UserError(f"{folder} already exists and is not an empty folder. Choose another {option('out')}.")

    start_keras()  # mistakes so far were answered without it
    import keras

    from tfgan_restart.inference.generators import read_generator

    generator, sampler = read_generator(source, weights)
    step = int(sampler.step or 0)
    findings = Findings.read(source, step) or _look_now(source, sampler, step)
    if findings is None:
        logger.warning("This generator was not checked for copies, since its training images are not at hand.")
    if findings and findings.collapsed:
        logger.warning("Warning: %s", findings.on_collapse())
    if findings and findings.copies:
        logger.warning("Warning: %s", findings.on_copies(source, weights=weights))
    archive, serve = keras.export.ExportArchive(), sampler.serve
    archive.track(generator)
    archive.add_endpoint("serve", serve.python_function, serve.input_signature)
    with atomic_folder(folder) as draft:
        archive.write_out(str(draft), verbose=False)
        generator.save(draft / KERAS_FILE)
        (draft / ABOUT_FILE).write_text(json.dumps({"step": step, "model": sampler.model}))
    return folder


def _look_now(run: Run, sampler: "Sampler", step: int) -> Findings | None:
    config = run.read_config()
    try:
        real = training_data(config, None, None)
        if not real.source.at_hand:
            return None
        real.prepare(config.settings.image_size)
    except UserError:
        return None
    return Findings.of(sampler, step, real.data.images)
