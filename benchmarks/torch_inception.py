"""Inception v3 in PyTorch, with batch norm folded away as ours is."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch.nn import functional as F


def make_network(weights: dict[str, np.ndarray], channels_last: bool) -> Callable[[np.ndarray], np.ndarray]:
    layout = torch.channels_last if channels_last else torch.contiguous_format

    @cache
    def folded(name: str) -> tuple[torch.Tensor, torch.Tensor]:
        parts = ("conv.weight", "bn.running_mean", "bn.running_var", "bn.weight", "bn.bias")
        kernel, mean, variance, scale, shift = (torch.tensor(weights[f"{name}.{part}"]) for part in parts)
        kernel, bias = torch.nn.utils.fuse_conv_bn_weights(kernel, None, mean, variance, 1e-3, scale, shift)
        return kernel.contiguous(memory_format=layout), bias

    def conv(x: torch.Tensor, name: str, stride: int = 1, pad: bool = True) -> torch.Tensor:
        kernel, bias = folded(name)
        padding = [side // 2 for side in kernel.shape[2:]] if pad and stride == 1 else 0
        return F.conv2d(x, kernel, bias, stride, padding).relu_()

    def branch(x: torch.Tensor, name: str, length: int, last_stride: int = 1) -> torch.Tensor:
        for number in range(1, length):
            x = conv(x, f"{name}_{number}")
        if f"{name}_{length}a.conv.weight" in weights:
            return torch.cat([conv(x, f"{name}_{length}{side}") for side in "ab"], 1)
        return conv(x, f"{name}_{length}", last_stride)

    def mixed(x: torch.Tensor, blocks: str, **lengths: int) -> torch.Tensor:
        for block in (f"Mixed_{name}.branch" for name in blocks.split()):
            middle = [branch(x, block + name[1:], length) for name, length in lengths.items()]
            x = torch.cat([conv(x, f"{block}1x1"), *middle, conv(F.avg_pool2d(x, 3, 1, 1), f"{block}_pool")], 1)
        return x

    @torch.inference_mode()
    def features(images: np.ndarray) -> np.ndarray:
        x = F.interpolate(torch.tensor(images).permute(0, 3, 1, 2) / 127.5 - 1, 299, mode="bilinear")
        x = conv(conv(x.contiguous(memory_format=layout), "Conv2d_1a_3x3", 2), "Conv2d_2a_3x3", pad=False)
        x = conv(F.max_pool2d(conv(x, "Conv2d_2b_3x3"), 3, 2), "Conv2d_3b_1x1")
        x = mixed(F.max_pool2d(conv(x, "Conv2d_4a_3x3", pad=False), 3, 2), "5b 5c 5d", _5x5=2, _3x3dbl=3)
        parts = [conv(x, "Mixed_6a.branch3x3", 2), branch(x, "Mixed_6a.branch3x3dbl", 3, 2)]
        x = mixed(torch.cat([*parts, F.max_pool2d(x, 3, 2)], 1), "6b 6c 6d 6e", _7x7=3, _7x7dbl=5)
        parts = [branch(x, "Mixed_7a.branch3x3", 2, 2), branch(x, "Mixed_7a.branch7x7x3", 4, 2)]
        x = mixed(torch.cat([*parts, F.max_pool2d(x, 3, 2)], 1), "7b 7c", _3x3=2, _3x3dbl=3)
        return x.mean((2, 3)).numpy()

    return features
