"""The perceptual loss: the distance between two pictures' features in a VGG or a small ResNet.

The network is run straight from its tensors, which have torchvision's names, as timm's copies on the hub do.
"""

from __future__ import annotations

from itertools import count, takewhile
from pathlib import Path
from typing import Iterator

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from ..errors import InputError, reason

_DEPTH_WEIGHTS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1)
_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class PerceptualLoss:
    def __init__(self, network: str, device: torch.device) -> None:
        """`network` is a .safetensors file, or a name on the Hugging Face hub."""
        remedy = 'set the recipe\'s perceptual to a VGG, ResNet-18 or ResNet-34, by hub name or file, or to "none"'
        try:
            is_file = network.endswith(".safetensors") or Path(network).exists()
            self._tensors = load_file(
                network if is_file else hf_hub_download(network, "model.safetensors"), str(device)
            )
        except Exception as error:  # The hub's client and safetensors have no common base for theirs.
            raise InputError(f"{network}: cannot be loaded ({reason(error)}); {remedy}") from error
        self._features = self._vgg if "features.0.weight" in self._tensors else self._resnet
        try:
            self(*torch.zeros(2, 1, 3, 16, 16, device=device))
        except (KeyError, RuntimeError) as error:
            raise InputError(f"{network}: has layers that are not known here; {remedy}") from error

    def __call__(self, enhanced: Tensor, reference: Tensor) -> Tensor:
        mean, spread = (enhanced.new_tensor(values)[:, None, None] for values in (_IMAGENET_MEAN, _IMAGENET_SPREAD))
        ours, theirs = (self._features((picture - mean) / spread) for picture in (enhanced, reference))
        return torch.stack([weight * (a - b).abs().mean() for weight, a, b in zip(_DEPTH_WEIGHTS, ours, theirs)]).sum()

    def _vgg(self, features: Tensor) -> Iterator[Tensor]:
        """After the first layer at each of five scales. A pooling leaves a gap of three in the layers' numbers."""
        numbers = sorted({int(name.split(".")[1]) for name in self._tensors if name.startswith("features.")})
        for before, number in zip([-3, *numbers], numbers):
            if number - before == 3 and number:
                features = functional.max_pool2d(features, 2, ceil_mode=True)
            weight, bias = (self._tensors[f"features.{number}.{kind}"] for kind in ("weight", "bias"))
            features = functional.conv2d(features, weight, bias, padding=1).relu()
            if number - before == 3:
                yield features

    def _resnet(self, features: Tensor) -> Iterator[Tensor]:
        """After the stem and after each of four stages."""
        features = self._normalised(features, "conv1", "bn1", 2).relu()
        yield features
        features = functional.max_pool2d(features, 3, 2, 1)
        for stage in range(1, 5):
            names = (f"layer{stage}.{block}." for block in count())
            for name in takewhile(lambda name: f"{name}conv1.weight" in self._tensors, names):
                narrows = f"{name}downsample.0.weight" in self._tensors
                inner = self._normalised(features, f"{name}conv1", f"{name}bn1", 1 + narrows).relu()
                if narrows:
                    features = self._normalised(features, f"{name}downsample.0", f"{name}downsample.1", 2)
                features = (features + self._normalised(inner, f"{name}conv2", f"{name}bn2", 1)).relu()
            yield features

    def _normalised(self, features: Tensor, conv: str, norm: str, stride: int) -> Tensor:
        weight = self._tensors[f"{conv}.weight"]
        mean, variance, scale, shift = (
            self._tensors[f"{norm}.{kind}"] for kind in ("running_mean", "running_var", "weight", "bias")
        )
        features = functional.conv2d(features, weight, None, stride, weight.shape[2] // 2)
        return functional.batch_norm(features, mean, variance, scale, shift)
