"""The models and losses on offer, importable without TensorFlow."""

from dataclasses import dataclass

# Each is a `Loss` in `losses`, named in capitals with an underscore for the hyphen.
LOSSES = ("non-saturating", "minimax", "hinge", "wasserstein")


@dataclass(frozen=True)
class Model:
    """Where a model's networks are built (`module:function`), and how it trains unless told otherwise."""

    generator: str
    discriminator: str
    loss: str = "non-saturating"
    latent_size: int = 100
    d_updates: int = 1
    adam_rate: float = 1e-3
    adam_beta1: float = 0.5
    adam_beta2: float = 0.999


MODELS = {
    "dcgan": Model("dcgan:generator", "dcgan:batch_norm_discriminator"),
    "sngan": Model("dcgan:generator", "dcgan:spectral_discriminator"),
    "wgan-gp": Model("dcgan:generator", "dcgan:plain_discriminator", loss="wasserstein", d_updates=2, adam_beta2=0.9),
    "sngan-resnet": Model(
        "resnet:generator",
        "resnet:discriminator",
        loss="hinge",
        latent_size=128,
        d_updates=2,
        adam_beta1=0.0,
        adam_beta2=0.9,
    ),
}
