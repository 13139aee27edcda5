"""The same DCGAN in PyTorch, with the savings that a careful user would make."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn.functional import softplus

LATENT = 100


def make_step(images: np.ndarray, width: int, batch: int, bfloat16: bool, channels_last: bool) -> Callable[[], object]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.benchmark = True
    layout = torch.channels_last if channels_last else torch.contiguous_format
    channels = [3, *(width * 2**level for level in range(int(np.log2(images.shape[1])) - 2))]
    generator = _generator(channels).to(device, memory_format=layout)
    discriminator = _discriminator(channels).to(device, memory_format=layout)
    g_optimizer, d_optimizer = (
        torch.optim.Adam(network.parameters(), 1e-3, (0.5, 0.999), fused=True) for network in (generator, discriminator)
    )
    data = torch.from_numpy(images).to(device).permute(0, 3, 1, 2)

    def judge(inputs: torch.Tensor) -> torch.Tensor:
        with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
            return discriminator(inputs).float()

    def step() -> float:
        real = (data[torch.randint(len(data), (batch,))] / 127.5 - 1).contiguous(memory_format=layout)
        with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
            start = generator[:2](torch.randn(batch, LATENT, device=device)).contiguous(memory_format=layout)
            fake = generator[2:](start)  # one pass serves both updates
        d_optimizer.zero_grad()
        (softplus(-judge(real)).mean() + softplus(judge(fake.detach())).mean()).backward()
        d_optimizer.step()
        g_optimizer.zero_grad()
        discriminator.requires_grad_(False)
        loss = softplus(-judge(fake)).mean()
        loss.backward()
        discriminator.requires_grad_(True)
        g_optimizer.step()
        return loss.item()

    return step


def _generator(channels: list[int]) -> nn.Sequential:
    layers = [nn.Linear(LATENT, 16 * channels[-1], bias=False), nn.Unflatten(1, (channels[-1], 4, 4))]
    for level in reversed(range(len(channels) - 1)):
        wide, narrow = channels[level + 1], channels[level]
        layers += [nn.BatchNorm2d(wide), nn.ReLU(True), nn.ConvTranspose2d(wide, narrow, 4, 2, 1, bias=level == 0)]
    return nn.Sequential(*layers, nn.Tanh())


def _discriminator(channels: list[int]) -> nn.Sequential:
    layers = [nn.Conv2d(channels[0], channels[1], 4, 2, 1), nn.LeakyReLU(0.2, True)]
    for narrow, wide in pairwise(channels[1:]):
        layers += [nn.Conv2d(narrow, wide, 4, 2, 1, bias=False), nn.BatchNorm2d(wide), nn.LeakyReLU(0.2, True)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(16 * channels[-1], 1))
