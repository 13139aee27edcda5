"""The models, losses and augmentations on offer, importable without TensorFlow."""

from dataclasses import dataclass

from tfgan_restart.errors import UserError, suggestion

# Each is a `Loss` in `losses`, named in capitals with an underscore for the hyphen.
LOSSES = ("non-saturating", "minimax", "hinge", "wasserstein")
AUGMENTATIONS = ("color", "translation", "cutout")


def augmentations_in(text: str) -> list[str]:
    """The names in `"none"` or a list such as `"color,cutout"`, in the order that they are applied."""
    names = [name.strip() for name in str(text).replace("colour", "color").split(",")]
    if names == ["none"]:
        return []
    for name in names:
        if name not in AUGMENTATIONS:
            raise UserError(f"{name!r} is not an augmentation.{suggestion(name, AUGMENTATIONS)}")
    return [name for name in AUGMENTATIONS if name in names]


@dataclass(frozen=True)
class Model:
    """Where a model's networks are built (`module:function`), and how it trains unless told otherwise."""

    generator: str
    discriminator: str
    loss: str = "non-saturating"
    latent_size: int = 100
    d_updates: int = 1
    d_schedule: str = "restart"
    adam_rates: tuple[float, float] = (1e-3, 1e-3)  # the generator's and the discriminator's
    adam_betas: tuple[float, float] = (0.0, 0.9)


# A discriminator with a bounded slope pushes back weakly. It needs a slower generator and no momentum, or the
# two circle each other.
MODELS = {
    "dcgan": Model("dcgan:generator", "dcgan:batch_norm_discriminator", adam_betas=(0.5, 0.999)),
    "sngan": Model(
        "dcgan:generator",
        "dcgan:spectral_discriminator",
        d_schedule="constant",  # restarts hurt it in our study, against the restart paper
        adam_rates=(5e-4, 2e-3),
    ),
    "wgan-gp": Model(
        "dcgan:generator",
        "dcgan:plain_discriminator",
        loss="wasserstein",
        d_updates=2,
        d_schedule="constant",  # the restart paper finds that restarts hurt it
        adam_rates=(3e-4, 2e-3),
    ),
    "sngan-resnet": Model(
        "resnet:generator", "resnet:discriminator", loss="hinge", latent_size=128, d_updates=2, adam_rates=(5e-4, 2e-3)
    ),
}
