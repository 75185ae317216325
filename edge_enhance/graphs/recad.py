"""RECAD's graph, for pictures of even size. A stage whose tensors are absent was trained without."""

from __future__ import annotations

from typing import Callable, Mapping

import numpy as np

from ..kernels.constants import LEAST_TONE, TONE_EPSILON
from .builder import Tensor, join
from .colour import standardise

_NORM_EPSILON = 1e-5


def recad(tensors: Mapping[str, np.ndarray], picture: Tensor) -> Tensor:
    return _Network(tensors, Tensor.mean)(picture)


def recad_on_tile(tensors: Mapping[str, np.ndarray], tile: Tensor, thumbnail: Tensor) -> Tensor:
    """With every whole-image mean taken from the thumbnail, so that all tiles of a frame get the same treatment."""
    means: list[Tensor] = []

    def measured(values: Tensor) -> Tensor:
        means.append(values.mean())
        return means[-1]

    _Network(tensors, measured)(thumbnail)
    return _Network(tensors, lambda _: means.pop(0))(tile)


def _leaky(values: Tensor) -> Tensor:
    return values.op("LeakyRelu", alpha=0.01)


class _Network:
    def __init__(self, tensors: Mapping[str, np.ndarray], mean_of: Callable[[Tensor], Tensor]) -> None:
        self._tensors, self._mean = tensors, mean_of

    def __call__(self, picture: Tensor) -> Tensor:
        inputs = [picture.op("ReduceMax", axes=[1]), picture]
        if self._tensors["decomposition.stem.weight"].shape[1] > 4:
            inputs.append(standardise(picture, self._mean)[0])
        reflectance, light = self._decompose(join(inputs))
        if "dark_areas.merge.weight" in self._tensors:
            light = light * self._dark_areas(light)
        light = self._tone(self._u_net(join([reflectance, light])))
        if "refinement.2.weight" in self._tensors:
            for half in ("refinement.0", "refinement.1"):
                light = self._residual(self._attend(_leaky(self._conv(light, f"{half}.0")), f"{half}.2"), f"{half}.3")
            light = self._conv(light, "refinement.2")
        result = reflectance * light + inputs[-1]
        return result - self._noise(result) if "denoiser.head.weight" in self._tensors else result

    def _conv(self, values: Tensor, name: str, stride: int = 1, edge: bool = False) -> Tensor:
        return values.conv(self._tensors[f"{name}.weight"], self._tensors.get(f"{name}.bias"), stride, edge=edge)

    def _normalised(self, values: Tensor, name: str) -> Tensor:
        """A convolution with its batch norm folded in."""
        mean, variance, scale, shift = (
            self._tensors[f"{name}.1.{kind}"] for kind in ("running_mean", "running_var", "weight", "bias")
        )
        gain = scale / np.sqrt(variance + _NORM_EPSILON)
        bias = (self._tensors.get(f"{name}.0.bias", 0) - mean) * gain + shift
        return values.conv(self._tensors[f"{name}.0.weight"] * gain[:, None, None, None], bias)

    def _attend(self, values: Tensor, name: str) -> Tensor:
        if f"{name}.gate.weight" not in self._tensors:
            return values
        across_channels = self._mean(values).op("Reshape", [1, 1, -1, 1])
        taps = self._tensors[f"{name}.gate.weight"][..., None]
        gates = across_channels.op("Conv", taps, kernel_shape=[3, 1], pads=[1, 0, 1, 0])
        return values * gates.op("Reshape", [1, -1, 1, 1]).op("Sigmoid")

    def _residual(self, values: Tensor, name: str) -> Tensor:
        change = self._normalised(_leaky(self._normalised(values, f"{name}.first")), f"{name}.second")
        return _leaky(values + self._attend(change, f"{name}.attention"))

    def _double(self, values: Tensor, name: str) -> Tensor:
        return _leaky(self._conv(_leaky(self._conv(values, f"{name}.0")), f"{name}.2"))

    def _decompose(self, inputs: Tensor) -> list[Tensor]:
        values = self._conv(inputs, "decomposition.stem")
        for index in range(3):
            values = self._conv(values, f"decomposition.convs.{index}", edge=True).op("Relu")
            if index < 2:
                values = self._attend(values, f"decomposition.attentions.{index}")
            if index == 1:
                values = self._attend(self._residual(values, "decomposition.residual"), "decomposition.attentions.2")
        return [self._conv(values, f"decomposition.{head}", edge=True) for head in ("reflectance", "illumination")]

    def _dark_areas(self, light: Tensor) -> Tensor:
        branches = self._conv(light, "dark_areas.fine").op("Relu"), self._conv(light, "dark_areas.coarse", 2).op("Relu")
        fine, coarse = (branch * branch.op("Sigmoid") for branch in branches)
        return self._conv(join([light, fine, coarse.enlarge(2)]), "dark_areas.merge").op("Sigmoid")

    def _u_net(self, inputs: Tensor) -> Tensor:
        skip = self._residual(self._double(inputs, "enhancer.encoder.0"), "enhancer.encoder.1")
        skip = self._attend(skip, "enhancer.encoder.2")
        halving = {"kernel_shape": [2, 2], "strides": [2, 2]}
        deep = _leaky(self._conv(skip.op("MaxPool", **halving), "enhancer.bottom.0"))
        deep = self._attend(self._double(deep, "enhancer.bottom.2"), "enhancer.bottom.3")
        deep = deep.op(
            "ConvTranspose", self._tensors["enhancer.up.weight"], self._tensors["enhancer.up.bias"], **halving
        )
        return self._conv(self._double(join([deep, skip]), "enhancer.decoder.0"), "enhancer.decoder.1")

    def _tone(self, light: Tensor) -> Tensor:
        with light.graph.precise():
            toned = (light * self._tensors["enhancer.tone.scale"][0] + 1).op("Max", LEAST_TONE).op("Log")
            toned = toned + self._double(light, "enhancer.tone.local")
            centred = toned - self._mean(toned)
            return (centred / (self._mean(centred * centred) + TONE_EPSILON).op("Sqrt")).op("Sigmoid")

    def _noise(self, picture: Tensor) -> Tensor:
        values = self._conv(picture, "denoiser.head").op("Relu")
        for unit, residual in enumerate(("denoiser.residuals.0", None, "denoiser.residuals.1")):
            values = self._normalised(values, f"denoiser.units.{unit}").op("Relu")
            values = self._residual(values, residual) if residual else values
        return self._conv(values, "denoiser.tail")
