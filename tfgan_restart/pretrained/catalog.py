"""The feature networks on offer, importable without TensorFlow."""

from dataclasses import dataclass

from tfgan_restart.names import Part, Table


@dataclass(frozen=True)
class NetworkPart(Part):
    """Its target turns a path, or None for the download, into a `FeatureNetwork`."""

    distance: str = "FID"  # what the Fréchet distance is called in its features
    kernel_distance: str = "KID"


NETWORKS = Table(
    "features",
    {
        "inception-v3": NetworkPart(".pretrained.inception_v3:load"),
        "inception-2015": NetworkPart(".pretrained.inception_2015:load"),
        "dinov2": NetworkPart(".pretrained.dinov2:load", distance="FD-DINOv2", kernel_distance="KD-DINOv2"),
        "quick": NetworkPart(".pretrained.inception_v3:load_quick", distance="quick-FID", kernel_distance="quick-KID"),
    },
)
DEFAULT_NETWORK = "inception-v3"
