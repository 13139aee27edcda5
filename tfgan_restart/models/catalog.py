"""The models, losses and augmentations on offer, importable without TensorFlow."""

from dataclasses import dataclass

from tfgan_restart.errors import UserError, suggestion

# Each is a `Loss` in `losses`, named in capitals with an underscore for the hyphen.
LOSSES = ("non-saturating", "minimax", "hinge", "wasserstein")
AUGMENTATIONS = ("color", "translation", "cutout")
AUGMENT_LEAD = 0.93  # about what the discriminator had in the best runs that needed no augmentation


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
    d_schedule: str = "constant"
    augment: str = "none"
    adam_rates: tuple[float, float] = (5e-4, 5e-4)  # the generator's and the discriminator's
    adam_betas: tuple[float, float] = (0.0, 0.9)


# docs/results.md has the evidence for the schedules and for dcgan's recipe. The other three discriminators have a
# bounded slope and push back weakly. They need a slower generator and no momentum, or the two circle each other.
MODELS = {
    "dcgan": Model("dcgan:generator", "dcgan:batch_norm_discriminator", augment="translation", adam_betas=(0.5, 0.999)),
    "sngan": Model("dcgan:generator", "dcgan:spectral_discriminator", adam_rates=(5e-4, 2e-3)),
    "wgan-gp": Model(
        "dcgan:generator",
        "dcgan:plain_discriminator",
        loss="wasserstein",
        d_updates=2,
        adam_rates=(3e-4, 2e-3),
    ),
    "sngan-resnet": Model(
        "resnet:generator",
        "resnet:discriminator",
        loss="hinge",
        latent_size=128,
        d_updates=2,
        d_schedule="restart",
        adam_rates=(5e-4, 2e-3),
    ),
}
