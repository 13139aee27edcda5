"""TF-GAN's Inception: the graph of December 2015, which published FIDs use."""

import tarfile
from pathlib import Path

import pooch
import tensorflow as tf

from tfgan_restart.errors import UserError, brief
from tfgan_restart.metrics.features import FeatureNetwork, file_digest
from tfgan_restart.storage import cache_folder

URL = "https://tfhub.dev/tensorflow/tfgan/eval/inception/1?tf-hub-format=compressed"
_KAGGLE_NAME = "tensorflow/inception/tensorFlow1/tfgan-eval-inception/1"
_SIZES = {"features": 2048, "logits": 1008}
_TIMEOUT_SECONDS = 5


def load(folder: Path | None) -> FeatureNetwork:
    folder = folder or _download()

    def function(images: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = model(images)
        flat = (tf.shape(images)[0], -1)
        return {
            "features": tf.reshape(outputs["pool_3"], flat),
            "logits": tf.reshape(outputs["logits"], flat),
        }

    try:
        model = tf.saved_model.load(str(folder))
        sizes = {key: value.shape[1] for key, value in function(tf.zeros((1, 32, 32, 3))).items()}
        if sizes != _SIZES:
            raise ValueError(f"it gives {sizes}")
    except Exception as error:  # a SavedModel of another kind can fail in any way
        raise UserError(
            f"{folder} is not TF-GAN's Inception ({brief(error)}). Give the unpacked SavedModel of Kaggle's "
            f"{_KAGGLE_NAME}."
        ) from error
    files = sorted([folder / "saved_model.pb", *folder.glob("variables/*")])
    return FeatureNetwork("inception-2015", ",".join(map(file_digest, files)), _SIZES["features"], function)


def _download() -> Path:
    cache = cache_folder("networks")
    archive = cache / "inception-2015.tar.gz"
    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(
            URL,
            known_hash=None,
            fname=archive.name,
            path=cache,
            processor=pooch.Untar(extract_dir="inception-2015"),
            downloader=pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS),
        )
    except (OSError, EOFError, tarfile.TarError) as error:
        archive.unlink(missing_ok=True)  # it may be a hotel's login page
        raise UserError(
            f"inception-2015 could not be downloaded ({brief(error)}). Try again when online, give "
            f"--features-path the unpacked SavedModel of Kaggle's {_KAGGLE_NAME}, or choose "
            "--features inception-v3, whose scores differ from published ones."
        ) from error
    return cache / "inception-2015"
