"""The plain reference for the kernels: NumPy in float64, so that it also runs where PyTorch is not installed."""

import numpy as np

from edge_enhance.formats import MATRICES


def estimate(tensors, picture):
    def layer(index, features):
        taps, tap_bias, mix, bias = (
            tensors[f"layers.{index}.{part}.{kind}"]
            for part in ("depthwise", "pointwise")
            for kind in ("weight", "bias")
        )
        height, width = features.shape[:2]
        padded = np.pad(features, ((1, 1), (1, 1), (0, 0)))
        filtered = sum(padded[y : y + height, x : x + width] * taps[:, 0, y, x] for y in range(3) for x in range(3))
        return (filtered + tap_bias) @ mix[:, :, 0, 0].T + bias

    stages = [picture]
    for index in range(7):
        features = np.concatenate([stages[7 - index], stages[-1]], 2) if index > 3 else stages[-1]
        stages.append(layer(index, features).clip(0 if index < 6 else -np.inf))
    return np.tanh(stages[-1])


def shrink(values, tall, wide):
    for axis, step in enumerate((tall, wide)):
        starts = np.arange(0, values.shape[axis], step)
        values = np.add.reduceat(values, starts, axis) / np.add.reduceat(np.ones_like(values), starts, axis)
    return values


def enlarge(values, cell, height, width):
    for axis, size in enumerate((height, width)):
        place = ((np.arange(size) + 0.5) / cell - 0.5).clip(0, values.shape[axis] - 1)
        share = (place % 1).reshape((-1, 1, 1) if axis == 0 else (-1, 1))
        below, above = (values.take(side(place).astype(int), axis) for side in (np.floor, np.ceil))
        values = below + share * (above - below)
    return values


def components(frame):
    """Each letter's codes, at its own resolution."""
    found = {}
    for plane, kind in zip(frame.planes, frame.pixel_format.planes):
        for letter in set(kind.pattern):
            samples = plane[:, :, [at for at, one in enumerate(kind.pattern) if one == letter]]
            found[letter] = (samples.reshape(len(plane), -1) >> frame.pixel_format.shift).astype(float)
    return found


def denoise(past, frame, blend):
    """One step of the running mean on RGB codes, where the curve's gain is high. The size is a multiple of 4x2."""
    change = past - frame
    coherent, energy = (8 * shrink(one.sum(2), 2, 4) for one in (change, change**2))
    calm = np.minimum((7 - coherent**2 * blend.per_coherent) / 5, (2.2 - energy * blend.per_energy) / 0.9).clip(0, 1)
    return frame + change * blend.kept * calm.repeat(2, 0).repeat(4, 1)[..., None]


def fit(before, after, cells):
    """The affine grid from one thumbnail to another, as rows x columns x 12."""

    def solve(x, y, weights, prior, ridge):
        x_mean, y_mean = weights @ x, weights @ y
        left = (x - x_mean).T * weights @ (x - x_mean) + ridge * np.eye(3)
        return np.linalg.solve(left, (x - x_mean).T * weights @ (y - y_mean) + ridge * prior.T).T, x_mean, y_mean

    def box(values, row, column, reach):
        return values[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1]

    x, y = before.reshape(-1, 3), after.clip(0, 1).reshape(-1, 3)
    gain = max(1, (y.mean(0).max() + 2 / 255) / (x.mean(0).max() + 2 / 255))
    whole = solve(x, y, np.full(len(x), 1 / len(x)), gain * np.eye(3), 1e-4 / gain**2)[0]
    shares = shrink(np.eye(len(x)).reshape(*before.shape[:2], -1), cells, cells)
    grid = np.empty((*shares.shape[:2], 12))
    for place in np.ndindex(grid.shape[:2]):
        matrix, x_mean, y_mean = solve(x, y, box(shares, *place, 2).mean((0, 1)), whole, 1e-3 / gain**2)
        matrix *= np.minimum(1, max(4, 2 * gain) / np.linalg.norm(matrix, axis=1, keepdims=True))
        grid[place] = np.c_[matrix, y_mean - matrix @ x_mean].ravel()
    return np.reshape([box(grid, *place, 1).mean((0, 1)) for place in np.ndindex(grid.shape[:2])], grid.shape)


def apply_grid(grid, cell, picture):
    rows = enlarge(grid, cell, *picture.shape[:2]).reshape(*picture.shape, 4)
    return ((rows[..., :3] * picture[:, :, None]).sum(3) + rows[..., 3]).clip(0, 1)


def enhance(weights, frame, exact, strength):
    cell = 1 if exact else weights.thumbnail.cell(frame.width, frame.height)

    def curve(picture, thumbnail):
        amounts = enlarge(estimate(weights.tensors, thumbnail) * strength, cell, frame.height, frame.width)
        for _ in range(8):
            picture = picture + amounts * (picture**2 - picture)
        return picture

    return transformed(frame, cell, curve)


def transformed(frame, cell, change):
    """The components, before rounding, after `change(picture, thumbnail)` on RGB in 0..1."""
    layout, codes = frame.pixel_format, components(frame)
    top, unit = 2**layout.bits - 1, 2 ** (layout.bits - 8)
    letters = "RGB" if layout.is_rgb else "YUV"
    tall, wide = max(kind.tall for kind in layout.planes), max(kind.wide for kind in layout.planes)
    full = np.full((frame.height, frame.width, 3), 128.0 * unit)
    for index, letter in enumerate(letters):
        if letter in codes:
            repeated = codes[letter].repeat(tall, 0).repeat(wide, 1) if letter in "UV" else codes[letter]
            full[..., index] = repeated[: frame.height, : frame.width]

    if layout.is_rgb:
        to_codes, offset = np.eye(3) * top, 0
    else:
        red, blue = MATRICES[frame.matrix]
        luma = np.array([red, 1 - red - blue, blue])
        rows = np.array([luma, (np.eye(3)[2] - luma) / (2 - 2 * blue), (np.eye(3)[0] - luma) / (2 - 2 * red)])
        to_codes = rows * (top if frame.full_range else np.array([[219], [224], [224]]) * unit)
        offset = np.array([0 if frame.full_range else 16, 128, 128]) * unit

    def to_rgb(values):
        return ((values - offset) @ np.linalg.inv(to_codes).T).clip(0, 1)

    before = to_rgb(full)
    full += (change(before, to_rgb(shrink(full, cell, cell))) - before) @ to_codes.T
    for index, letter in enumerate(letters):
        if letter in codes:
            codes[letter] = (shrink(full[..., index], tall, wide) if letter in "UV" else full[..., index]).clip(0, top)
    return codes
