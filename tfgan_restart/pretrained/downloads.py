"""Weights from Hugging Face, at a pinned revision and checked against their digest."""

import errno
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from tfgan_restart.errors import UserError, brief, option
from tfgan_restart.storage import NO_ROOM, file_digest

_FILE = "model.safetensors"
TIMEOUT_SECONDS = 5
# What most pretrained networks subtract from, and divide into, colours in [0, 1].
IMAGENET_MEAN, IMAGENET_STD = np.array([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)], np.float32)

Weights = dict[str, np.ndarray]


@dataclass(frozen=True)
class Pinned:
    title: str
    repository: str
    revision: str
    digest: str
    size: int  # bytes
    setting: str = "features_path"  # which gives a copy

    def read(self, path: Path | None) -> Weights:
        """`path` is the file, or a folder that holds it under any name."""
        path = path or self.download()
        for file in path.rglob("*.safetensors") if path.is_dir() else [path]:
            if file.is_file() and file.stat().st_size == self.size and file_digest(file) == self.digest:
                return load_file(file)
        raise UserError(
            f"{path} does not hold the {self.title} weights. Give {self._where}, or delete a damaged download."
        )

    def download(self) -> Path:
        import huggingface_hub  # slow to import

        cached = huggingface_hub.try_to_load_from_cache(self.repository, _FILE, revision=self.revision)
        if isinstance(cached, str):
            return Path(cached)
        try:
            # The download itself retries for minutes, so first ask once whether anyone answers.
            url = huggingface_hub.hf_hub_url(self.repository, _FILE, revision=self.revision)
            huggingface_hub.get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS)
            return Path(huggingface_hub.hf_hub_download(self.repository, _FILE, revision=self.revision))
        except Exception as error:  # the hub passes on the errors of whichever HTTP client it uses
            if getattr(error, "errno", None) in (*NO_ROOM, errno.EACCES):
                cache = huggingface_hub.constants.HF_HUB_CACHE
                raise UserError(
                    f"{cache} cannot be written ({brief(error)}). Set HF_HOME to another folder."
                ) from error
            raise UserError(
                f"The {self.title} weights could not be downloaded ({brief(error)}). Try again when online, or "
                f"give {option(self.setting)} a copy of {self._where}."
            ) from error

    @property
    def _where(self) -> str:
        return f"{_FILE} of huggingface.co/{self.repository}, revision {self.revision}"


def folded(weights: Weights, conv: str, norm: str, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """One kernel, in TensorFlow's order, and one bias that do the work of a convolution and its batch norm."""
    scale, shift, mean, variance = (
        weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
    )
    gain = scale / np.sqrt(variance + epsilon)
    return weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * gain, shift - mean * gain
