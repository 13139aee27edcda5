"""An export's README, in Hugging Face's form. It holds no path and no real image."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from tfgan_restart.inference.pictures import write_picture
from tfgan_restart.pretrained.catalog import NETWORKS
from tfgan_restart.settings.resolving import DEFAULTS
from tfgan_restart.settings.schema import FIELDS, Keys, about
from tfgan_restart.support.files import atomic_write
from tfgan_restart.support.seeding import Purpose

if TYPE_CHECKING:
    from tfgan_restart.inference.generators import Sampler

_ALWAYS = ("model", "width", "loss", "batch_size", "g_optimizer", "d_optimizer", "d_schedule", "seed")
_TOPICS = ("Model", "Training", "Regularisation", "Optimizers", "Schedules")
_NOT_TELLING = ("steps", "period", "conditional", "head_start")  # said elsewhere, or a mere result of the length


@dataclass(frozen=True)
class Card:
    title: str
    sampler: Sampler
    scores: list[dict[str, Any]]

    @property
    def on_copies(self) -> str:
        """What the copy check found, and no more than it looked for."""
        if not (found := self.sampler.about.diagnostics):
            return "It was not checked for copies of its training images."
        if found.copies:
            return found.on_copies()
        if self.sampler.about.ancestors:
            return (
                f"No near-copy of its own training images was among {found.samples} samples. That check did not look "
                "for the images of its ancestors, compares whole images, and is no proof of privacy."
            )
        return (
            f"None of {found.samples} samples is a near-copy of a training image. That check compares whole images, "
            "and is no proof of privacy."
        )

    def write(self, path: Path, picture: Path, model_file: Path | None = None) -> None:
        from jinja2 import Environment, PackageLoader, StrictUndefined

        if shown := self.sampler.about.may_show_samples:
            write_picture(picture, self.sampler.grid())
        environment = Environment(
            loader=PackageLoader(__package__, "."),
            undefined=StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        environment.filters["text"] = _as_text
        page = environment.get_template("model_card.md").render(
            **vars(self),
            about=self.sampler.about.for_sharing(),
            space=self.sampler.space,
            shape=self.sampler.image_shape,
            picture=quote(picture.name) if shown else None,
            model_file=model_file and ascii(model_file.name),
            kind=model_file and model_file.suffix.lower(),
            on_copies=self.on_copies,
            settings=_telling(self.sampler.about.for_sharing().settings),
            stream=Purpose.SAMPLES.value,
            networks=NETWORKS,
        )
        with atomic_write(path) as file:
            file.write(page.encode(errors="replace"))


def _telling(settings: Keys) -> Keys:
    """The few settings that shaped the model. `about.json` has them all."""
    usual = DEFAULTS["general"] | DEFAULTS["model"].get(settings.get("model"), {})
    shaping = [key for key in settings if key in FIELDS and about(key).topic.startswith(_TOPICS)]
    unusual = {key for key in shaping if settings[key] not in ("", {}, usual.get(key))} - set(_NOT_TELLING)
    return {key: value for key, value in settings.items() if key in _ALWAYS or key in unusual}


def _as_text(value: object) -> str:
    """The value, escaped so that Markdown shows it as it is."""
    return re.sub(
        r"[^\w .,:%-]|:(?! )|_(?![^\W_])|(?<![^\W_])_",
        lambda match: f"&#{ord(match[0])};",
        " ".join(str(value).split()),
    )
