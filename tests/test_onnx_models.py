"""Anyone's image-to-image model, through the grid and on every pixel."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx_models import FREE, MIX, write_gamma, write_mixer, write_model
from PIL import Image
from scenes import day, night, random_frame, water

from edge_enhance import EnhanceError, Enhancer, Frame, metrics
from edge_enhance.backends.tiles import enhance_in_tiles

PICTURE = water(701, 403)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("shape", "dtype", "value_range"),
    [
        (FREE, np.float32, None),
        (("n", 3, 256, 256), np.float32, (-1, 1)),
        ((1, "h", "w", 3), np.float16, (0, 255)),
        ((1, 97, 160, 3), np.uint8, None),
        ((1, 3, 128, "w"), np.float32, None),
    ],
)
def test_every_size_layout_type_and_range_gives_the_models_colours(tmp_path, shape, dtype, value_range, exact):
    model = write_mixer(tmp_path / "m.onnx", shape, dtype, value_range[0] if value_range else 0)
    error = abs(Enhancer(model, model_range=value_range, exact=exact)(PICTURE) - PICTURE @ MIX.T)
    assert error.max() < 0.75 if exact else error.mean() < 0.8


def test_weights_beside_the_file_are_read_and_the_enhancer_pickles(tmp_path):
    model = write_mixer(tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0, location="m.data")
    assert metrics.psnr(pickle.loads(pickle.dumps(Enhancer(model)))(PICTURE), PICTURE @ MIX.T) > 45
    (tmp_path / "m.data").unlink()
    with pytest.raises(EnhanceError, match=r"m\.onnx: not a readable ONNX model .*m\.data"):
        Enhancer(model)


def test_a_low_light_model_keeps_its_gain_and_one_pixel_lines_their_contrast(tmp_path):
    picture = night(1920, 1080)
    picture[:, ::16] += 3
    expected, found = (
        (picture / 255) ** 0.4 * 255,
        Enhancer(write_gamma(tmp_path / "m.onnx", 0.4, (1, 3, 256, 256)))(picture),
    )
    assert metrics.psnr(found, expected) > 38
    lines = [np.mean(one[:, ::16].astype(float) - one[:, 1::16]) for one in (found, expected)]
    assert lines[0] == pytest.approx(lines[1], rel=0.15)


def test_an_edge_gets_no_halo(tmp_path):
    picture = np.full((720, 1280, 3), 20, np.uint8)
    picture[:, 603:] = 200
    found = Enhancer(write_gamma(tmp_path / "m.onnx", 0.5))(picture)
    assert abs(found - (picture / 255) ** 0.5 * 255).max() < 4


def test_an_empty_channel_is_not_stretched_into_noise(tmp_path):
    gains = np.float32([40, 1, 1]).reshape(1, 3, 1, 1)
    model = write_model(
        tmp_path / "m.onnx", [("Mul", ["g"], {}), ("Min", ["one"], {})], constants={"g": gains, "one": np.float32(1)}
    )
    picture = water(1280, 720)
    picture[..., 0] = np.random.default_rng(0).integers(0, 4, picture.shape[:2]) + np.arange(1280) // 640 * 2
    found = Enhancer(model)(picture)
    assert np.diff(found[..., 0].astype(float)).std() <= 4.1 * np.diff(picture[..., 0].astype(float)).std()


@given(size=st.tuples(*[st.integers(1, 150)] * 2), tile=st.tuples(*[st.integers(4, 70)] * 2), yuv=st.booleans())
def test_tiles_cover_each_pixel_once(size, tile, yuv):
    source = random_frame("nv12" if yuv else "rgb", *size)
    tiled, whole = source.empty_like(), source.empty_like()

    def predict(part):
        assert part.shape[1] <= tile[0] and part.shape[2] <= tile[1]
        return 1 - part

    enhance_in_tiles(source, tiled, predict, tile, 0.8)
    enhance_in_tiles(source, whole, lambda part: 1 - part, (150, 150), 0.8)
    assert all(abs(a.astype(int) - b).max() <= 1 for a, b in zip(tiled.planes, whole.planes))


def test_tiles_that_disagree_meet_without_a_seam():
    source, levels = Frame.from_array(day(1500, 8)), iter((0.3, 0.5, 0.3))
    target = source.empty_like()
    enhance_in_tiles(source, target, lambda part: np.full_like(part, next(levels)), (640, 640), 1)
    row = target.planes[0][0, :, 0].astype(int)
    assert (np.ptp(row), abs(np.diff(row)).max()) in ((51, 1), (51, 2), (52, 1), (52, 2))


RESIZE = [("Resize", ["", "s"], {})]


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_bytes(b""), "the file is empty"),
        (lambda path: path.write_text("version https://git-lfs\n" * 9), "not a readable ONNX model"),
        (lambda path: write_model(path, [("Relu", [], {})], (1, 1, 64, 64)), "takes 1x1x64x64, not one RGB"),
        (lambda path: write_model(path, [("Relu", [], {})], (4, 3, 64, 64)), "takes 4x3x64x64"),
        (lambda path: write_model(path, [("Add", ["y"], {})], inputs=("x", "y")), r"takes 1x3x\?x\? and"),
        (lambda path: write_model(path, [("GlobalAveragePool", [], {})]), "into 1x3x1x1"),
        (lambda path: write_model(path, RESIZE, constants={"s": np.float32([1, 1, 2, 2])}), "into 1x3x512x512"),
        (lambda path: write_model(path, [("Neg", [], {}), ("Sqrt", [], {})]), "not finite"),
        (lambda path: write_model(path, [("Mul", ["g"], {})], constants={"g": np.float32(255)}), "--model-range"),
        (lambda path: write_model(path, [("Unheard", [], {})]), "cannot load it"),
        (lambda path: write_mixer(path, (1, 3, 60000, 60000)), "past the limit"),
    ],
)
def test_a_graph_that_does_not_fit_is_refused_in_one_line(tmp_path, write, message):
    write(tmp_path / "m.onnx")
    with pytest.raises(EnhanceError, match=rf"m\.onnx: .*{message}") as caught:
        Enhancer(tmp_path / "m.onnx")
    assert "\n" not in str(caught.value)


def test_the_command_takes_a_model_and_its_range(cli, tmp_path):
    write_mixer(tmp_path / "m.onnx", (1, 3, 64, 64), black=-1)
    Image.fromarray(PICTURE).save(tmp_path / "a.png")
    cli("run", "a.png", "--model", "m.onnx", "--model-range", "-1..1")
    assert metrics.psnr(np.asarray(Image.open(tmp_path / "a.enhanced.png")), PICTURE @ MIX.T) > 45
    cli("run", "a.png", "--model", "m.onnx", "--model-range", "1..0", status=2)
