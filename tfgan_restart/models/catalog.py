"""The models, losses and augmentations on offer, importable without TensorFlow."""

from dataclasses import dataclass

from tfgan_restart.errors import UserError, suggestion
from tfgan_restart.names import Part, Table


@dataclass(frozen=True)
class ModelPart(Part):
    """Its target turns a `Blueprint` into a generator and a discriminator."""

    backbone: bool = False  # whether that discriminator takes the frozen network's maps, and then the images


MODELS = Table(
    "model",
    {
        "projected": ModelPart(".models.networks.projected:projected", backbone=True),
        "dcgan": ModelPart(".models.networks.dcgan:dcgan"),
        "sngan": ModelPart(".models.networks.dcgan:sngan"),
        "wgan-gp": ModelPart(".models.networks.dcgan:wgan_gp"),
        "sngan-resnet": ModelPart(".models.networks.resnet:sngan_resnet"),
    },
)
LOSSES = Table(
    "loss",
    {
        "non-saturating": Part(".models.losses:NON_SATURATING"),
        "minimax": Part(".models.losses:MINIMAX"),
        "hinge": Part(".models.losses:HINGE"),
        "wasserstein": Part(".models.losses:WASSERSTEIN"),
        "least-squares": Part(".models.losses:LEAST_SQUARES"),
        "relativistic": Part(".models.losses:relativistic"),
    },
)
# In the order that they are applied.
AUGMENTATIONS = Table(
    "augment",
    {name: Part(f".models.augmenting:{name}") for name in ("flip", "color", "translation", "jitter", "cutout")},
)


def augmentations_in(text: str) -> list[str]:
    """The names in `"none"` or a list such as `"color,cutout"`."""
    names = [name.strip() for name in str(text).replace("colour", "color").split(",")]
    if names == ["none"]:
        return []
    for name in names:
        if name not in AUGMENTATIONS:
            raise UserError(f"{name!r} is not an augmentation.{suggestion(name, AUGMENTATIONS)}")
    return [name for name in AUGMENTATIONS if name in names]


def has_backbone(model: str | None) -> bool:
    return model in MODELS and MODELS[str(model)].backbone
