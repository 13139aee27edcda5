"""Importing this registers every class that one of our `.keras` files can name."""

from tfgan_restart.kernels.strips import ViewsIn
from tfgan_restart.models.gan import GAN
from tfgan_restart.models.networks.detail import ForEachImage
from tfgan_restart.models.networks.spectral_norm import SpectralConv2D, SpectralDense
from tfgan_restart.models.steering import Steering
from tfgan_restart.optim.conjugate_gradient import ConjugateGradient
from tfgan_restart.optim.orthogonal import OrthogonalAdam
from tfgan_restart.optim.schedules import PowerSchedule, RestartSchedule
from tfgan_restart.pretrained.backbone import Backbone

__all__ = [
    "GAN",
    "Backbone",
    "ConjugateGradient",
    "ForEachImage",
    "OrthogonalAdam",
    "PowerSchedule",
    "RestartSchedule",
    "SpectralConv2D",
    "SpectralDense",
    "Steering",
    "ViewsIn",
]
