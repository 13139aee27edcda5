"""`export`: a run's generator as files that need none of our code."""

import os
import tempfile
from pathlib import Path

from tfgan_restart.errors import UserError, option
from tfgan_restart.runs.folder import Run
from tfgan_restart.startup import start_tensorflow
from tfgan_restart.storage import is_vacant, unused

KERAS_FILE = "generator.keras"


def export(run: str | os.PathLike[str], out: str | os.PathLike[str] | None = None, weights: str = "last") -> Path:
    """Write a SavedModel with `generator.keras` beside its files, and return the folder.

    Args:
        run: A run folder.
        out: A new or empty folder. The default is a free name under `saved_models/`.
        weights: `"last"`, or `"best"` for a run that was monitored.
    """
    source = Run(run)
    source.read_config()
    folder = unused(Path("saved_models") / source.path.resolve().name) if out is None else Path(out).expanduser()
    if not is_vacant(folder):
        raise UserError(f"{folder} already exists and is not an empty folder. Choose another {option('out')}.")

    start_tensorflow()  # mistakes so far were answered without it
    import keras

    from tfgan_restart.inference.generators import Sampler, read_generator

    generator, latent_size = read_generator(source, weights)
    archive, serve = keras.export.ExportArchive(), Sampler.of(generator, latent_size).serve
    archive.track(generator)
    archive.add_endpoint("serve", serve.python_function, serve.input_signature)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        archive.write_out(scratch, verbose=False)
        generator.save(Path(scratch, KERAS_FILE))
        # The graph moves in last, so a folder that has it is complete.
        for part in sorted(Path(scratch).iterdir(), key=lambda part: part.name == "saved_model.pb"):
            part.rename(folder / part.name)
    return folder
