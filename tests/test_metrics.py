import http.server
import math
import shutil
import threading
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import day, water
from scipy import ndimage

from edge_enhance import EnhanceError, InputError, metrics
from edge_enhance.evaluation import baselines
from edge_enhance.graphs.counting import count
from edge_enhance.graphs.estimators import estimator_graph
from edge_enhance.graphs.mobilenet import mobilenet_graph
from edge_enhance.kernels import statistics
from edge_enhance.media.stills import read_rgb
from edge_enhance.metrics import parameters
from edge_enhance.weights import load_weights

# From the authors' MATLAB releases. I08 and I19 have flat areas, where MATLAB's own result hangs on rounding.
MATLAB = {
    "I03": (15.7536, 94.6421, 0.01),
    "I04": (3.6549, -0.1076, 0.01),
    "I06": (3.2355, 0.9929, 0.01),
    "I08": (3.1840, 5.3583, 2.5),
    "I19": (8.6352, 72.2617, 2.5),
}
# The U3LIE paper's tables 5 and 6: TF, CF and RF, and EEI at a PI of 100 under each of these weights.
WEIGHTS = [(8, 1, 1), (9, 0.5, 0.5), (6, 2, 2), (9, 0, 1), (10, 0, 0)]
PUBLISHED = [
    (1.033, 0.005, 0.075, 83.45, 93.38, 63.58, 93.73, 103.31),
    (1.040, 0.010, 0.152, 84.79, 94.38, 65.62, 95.08, 103.96),
    (1.032, 0.023, 0.304, 85.83, 94.51, 68.45, 95.92, 103.20),
    (1.024, 0.041, 0.534, 87.63, 94.99, 72.91, 97.45, 102.35),
    (1.030, 0.092, 1.164, 94.96, 98.98, 86.92, 104.34, 102.99),
    (1.031, 0.367, 4.554, 131.65, 117.35, 160.25, 138.28, 103.05),
    (1.075, 0.023, 0.291, 89.10, 98.27, 70.75, 99.61, 107.45),
    (1.094, 0.023, 0.295, 90.69, 100.04, 72.00, 101.40, 109.39),
    (1.090, 0.041, 0.518, 92.83, 100.94, 76.61, 103.32, 109.04),
    (1.109, 0.041, 0.527, 94.38, 102.63, 77.88, 105.06, 110.88),
    (1.113, 0.092, 1.172, 101.69, 106.50, 92.06, 111.90, 111.31),
    (1.112, 0.092, 1.160, 101.46, 106.32, 91.75, 111.66, 111.18),
]


@pytest.mark.parametrize("name", MATLAB)
def test_niqe_and_brisque_match_matlab(data, name):
    picture, (niqe, brisque, tolerance) = read_rgb(data / f"metric-vectors/{name}.png"), MATLAB[name]
    assert metrics.niqe(picture, params=data / "iqa") == pytest.approx(niqe, abs=0.001 if name == "I04" else 0.05)
    assert metrics.brisque(picture, params=data / "iqa") == pytest.approx(brisque, abs=tolerance)


def test_flat_and_tiny_pictures_have_no_score_and_grey_ones_have(data):
    grey = np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)
    for measure in (partial(metrics.niqe, params=data / "iqa"), partial(metrics.brisque, params=data / "iqa")):
        assert measure(grey) == measure(np.dstack([grey] * 3)) > 0
        assert [measure(np.full(shape, code, np.uint8)) for shape, code in (((300, 300), 0), ((300, 300, 3), 77))] == [
            None
        ] * 2
        assert measure(grey[:1, :1]) is None
        with pytest.raises(InputError, match="not a picture"):
            measure(grey / 255)
    assert metrics.niqe(grey[:128, :128], params=data / "iqa") is None


@given(height=st.integers(4, 30), width=st.integers(4, 40), repeat=st.booleans())
def test_the_statistics_kernels_match_scipy(height, width, repeat):
    grey = np.random.default_rng(width).integers(0, 256, (height, width)).astype(float)
    blur = partial(ndimage.gaussian_filter, sigma=7 / 6, radius=3, mode="nearest" if repeat else "constant")
    expected = (grey - blur(grey)) / (np.sqrt(abs(blur(grey**2) - blur(grey) ** 2)) + 1)
    assert statistics.normalised(grey, repeat) == pytest.approx(expected, abs=1e-9)
    half, taps = grey, np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256
    for _ in range(2):
        half = ndimage.correlate1d(half, taps, axis=0, origin=-1)[::2].T
    assert statistics.halved(grey) == pytest.approx(half, abs=1e-4)
    block = expected[: height // 2, width // 2 : width // 2 * 2]
    products = [block, *(block * np.roll(block, shift, (0, 1)) for shift in ((0, 1), (1, 0), (1, 1), (1, -1)))]
    sums = [
        [(p < 0).sum(), (p[p < 0] ** 2).sum(), (p > 0).sum(), (p[p > 0] ** 2).sum(), abs(p).sum()] for p in products
    ]
    assert statistics.side_sums(expected, height // 2, width // 2)[1] == pytest.approx(np.array(sums))


def test_ssim_matches_its_definition():
    first, second = (one.astype(float) for one in (day(30, 20), water(30, 20)))

    def mean(values):
        return ndimage.gaussian_filter(values, (1.5, 1.5, 0), radius=5)[5:-5, 5:-5]

    a, b = mean(first), mean(second)
    structure = (2 * (mean(first * second) - a * b) + 7.65**2) / (mean(first**2 + second**2) - a * a - b * b + 7.65**2)
    expected = np.mean((2 * a * b + 2.55**2) / (a * a + b * b + 2.55**2) * structure)
    assert metrics.ssim(day(30, 20), water(30, 20)) == pytest.approx(expected)
    assert metrics.ssim(day(30, 10), day(30, 10)) is None


def test_uiqm_matches_its_definition():
    picture = water(60, 50) + np.random.default_rng(0).integers(0, 20, (50, 60, 3), np.uint8)
    red, green, blue = planes = picture.transpose(2, 0, 1).astype(float)
    opponents = [np.sort(values.ravel()) for values in (red - green, (red + green) / 2 - blue)]
    means = [values[300:-300].mean() for values in opponents]
    colour = 0.1586 * math.sqrt(sum(np.mean((values - mean) ** 2) for values, mean in zip(opponents, means)))
    colour -= 0.0268 * math.hypot(*means)
    blocks = [np.s_[y : y + 10, x : x + 10] for y in range(0, 50, 10) for x in range(0, 60, 10)]
    sharpness = 0
    for share, plane in zip((0.299, 0.587, 0.114), planes):
        edges = np.hypot(ndimage.sobel(plane, 0), ndimage.sobel(plane, 1)) * plane
        sharpness += (
            share * 2 * sum(math.log(edges[at].max() / edges[at].min()) for at in blocks if edges[at].min()) / 30
        )
    ratios = [np.ptp(picture[at]) / (int(picture[at].max()) + int(picture[at].min())) for at in blocks]
    contrast = -np.mean(ratios * np.log(ratios))
    expected = (0.0282 * colour + 0.2953 * sharpness + 3.5753 * contrast, colour, sharpness, contrast)
    assert metrics.uiqm(picture) == pytest.approx(expected, rel=1e-5)
    assert metrics.uiqm(np.zeros((20, 20, 3), np.uint8)) == (0, 0, 0, 0)


def test_noise_reads_sigma_beside_texture():
    noisy = (day(640, 360)[..., 0] + np.random.default_rng(0).normal(0, 4, (360, 640))).round().astype(np.uint8)
    assert metrics.noise(noisy) == pytest.approx(4, rel=0.1)


def test_clahe_matches_opencv():
    cv2, grey = pytest.importorskip("cv2"), day(1280, 1024)[..., 0] // 3
    found = baselines.clahe(np.dstack([grey] * 3))[..., 0]
    assert abs(found.astype(int) - cv2.createCLAHE(2.0, (8, 8)).apply(grey)).max() <= 2


@pytest.mark.parametrize("row", PUBLISHED)
def test_the_formula_gives_the_papers_tables(row):
    found = [metrics.eei(100, metrics.Factors(*row[:3]), weights) for weights in WEIGHTS]
    assert found == pytest.approx(row[3:], abs=0.0551)  # Factors are printed to 0.0005, and EEI to 0.005.


def test_factors_and_their_fallbacks():
    baseline = metrics.Cost("", 0.04060, 3840 * 2160, 2.367, 54.1e9, 3_504_872)
    model = metrics.Cost("", 0.01048, 1920 * 1080, 0.719, 2.48e9, 1321)
    assert metrics.factors(model, baseline) == pytest.approx(PUBLISHED[2][:3], abs=0.001)
    for lacking in ({"operations": None}, {"tiles": 4}):
        parts = metrics.factors(metrics.Cost(**{**vars(model), **lacking}), baseline)
        assert parts.complexity is None and metrics.eei(100, parts) == pytest.approx(95.92, abs=0.06)
    assert [metrics.eei(pi, parts) for pi in (None, 0, -1)] == [None] * 3
    with pytest.raises(InputError, match="weights"):
        metrics.efficiency(parts, (0, 0, 0))


def test_counts_are_the_published_ones():
    assert count(mobilenet_graph(3840, 2160)) == (pytest.approx(54e9, rel=0.01), 3_504_872)
    assert count(estimator_graph(load_weights("u3lie")), (1, 3, 2160, 3840)) == (1195 * 3840 * 2160, 1321)
    assert count(estimator_graph(load_weights("recad")), (1, 3, 224, 224)) == pytest.approx((19.3e9, 0.42e6), rel=0.01)


def test_the_baseline_is_the_same_network_in_eager_pytorch():
    torch = pytest.importorskip("torch")
    from edge_enhance.backends.onnx_runtime import Session
    from edge_enhance.models.eager import EagerGraph

    graph, picture = mobilenet_graph(64, 48), np.random.default_rng(0).random((1, 3, 48, 64), np.float32)
    expected = Session(graph.SerializeToString(), "")(picture)[0]
    assert EagerGraph(graph, "cpu")(torch.tensor(picture)).numpy() == pytest.approx(expected, abs=1e-3)


@pytest.fixture
def served(data, tmp_path, monkeypatch):
    """The authors' files on a loopback server, which stands in for their own addresses."""
    shutil.copytree(data / "iqa", tmp_path / "site", copy_function=shutil.copyfile)
    server = http.server.HTTPServer(
        ("127.0.0.1", 0), partial(http.server.SimpleHTTPRequestHandler, directory=str(tmp_path / "site"))
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(
        parameters, "FILES", {name: (address, digest) for name, (_, digest) in parameters.FILES.items()}
    )
    monkeypatch.setenv("EDGE_ENHANCE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    yield address
    server.shutdown()
    server.server_close()


def test_parameters_are_fetched_by_hash_into_the_cache(served, data, tmp_path):
    with pytest.raises(EnhanceError, match="run edge-enhance calibrate"):
        metrics.niqe(day())
    right = (tmp_path / "site/allrange").read_bytes()
    for content, source, message in (
        (right.replace(b"0.338", b"0.339"), None, "is not the authors' allrange"),
        (right, f"{served}/elsewhere", "404.*--parameters FOLDER"),
        (right, served.replace("//", "//me:secret@"), "^--parameters: an address cannot hold a password[^@]*$"),
        (right, str(tmp_path), "lacks modelparameters.mat"),
    ):
        (tmp_path / "site/allrange").write_bytes(content)
        with pytest.raises(EnhanceError, match=message):
            parameters.install(source)
        assert not parameters.cached_folder().exists()
    parameters.install(None)
    assert metrics.brisque(day()) == metrics.brisque(day(), params=data / "iqa")


def test_parameters_as_git_or_a_browser_saves_them_are_the_same(served, data, tmp_path):
    folder = tmp_path / "site"
    (folder / "allmodel.txt").write_bytes((folder / "allmodel").read_bytes().replace(b"\r\n", b"\n"))
    (folder / "allmodel").unlink()
    assert metrics.brisque(day(), params=folder) == metrics.brisque(day(), params=data / "iqa")
