import numpy as np
import pytest
import quality
from numpy.lib.stride_tricks import sliding_window_view
from scenes import day

from edge_enhance import metrics


def test_the_bundled_model_meets_its_figures_on_held_out_data(enhancer, data):
    figures = quality.measure(enhancer, data)
    assert 0.28 <= figures["mean luma"] <= 0.45
    assert figures["clipped %"] <= 0.10
    assert figures["lit detail"] >= 1.0
    assert min(figures["daylight dB"], figures["daylight beside a shadow dB"]) >= 40
    assert figures["LOL dB"] >= 17.5
    assert figures["covered lens luma"] <= 30
    assert figures["largest dusk step"] <= 3


def test_lit_detail_matches_its_definition():
    def mean(picture, side):
        padded = np.pad(metrics.luma(picture).astype(float), side // 2, mode="reflect")
        return sliding_window_view(padded, (side, side)).mean((2, 3))

    before, after = day(90, 60), day(90, 60) // 2 + 90
    old, new = (abs(mean(one, 3) - mean(one, 15))[mean(before, 31) >= 96].sum() for one in (before, after))
    assert metrics.lit_detail(before, after) == pytest.approx(new / old)
    assert metrics.lit_detail(before // 4, after) is None


def test_clipping_and_psnr_have_their_worked_values():
    before = np.array([[[10] * 3, [255] * 3, [200] * 3, [0] * 3]], np.uint8)
    assert metrics.clipped_share(before, np.maximum(before, [[[250], [0], [249], [0]]])) == 0.25
    assert metrics.psnr(before, before ^ 1) == pytest.approx(48.13, abs=0.01)
