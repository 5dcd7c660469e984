"""The DensePose head on generated figures."""

import pytest

import densepose_peer
from figures import write_figures
from test_detections import detections_of_both
from test_training import disagreements, draws_of

DENSEPOSE = {
    "model.backbone.depth": 18,
    "model.densepose": {"convs": 2, "channels": 16},
    "model.box.legacy_align": True,
}

needs_densepose = pytest.mark.skipif(not densepose_peer.is_available(), reason=f"{densepose_peer.VARIABLE} is not set")


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    return write_figures(tmp_path_factory.mktemp("figures"), 10, 160)


@needs_densepose
def test_densepose_losses_and_updates_agree(build, figures, tmp_path):
    assert disagreements(draws_of(build, figures, tmp_path, DENSEPOSE)) == {}


@needs_densepose
def test_densepose_reads_our_iuv_and_finds_its_own(build, figures, tmp_path):
    structures = densepose_peer.module("densepose.structures.chart_result")
    converter = densepose_peer.module("densepose.converters").ToChartResultConverter
    wrong = pixels = on_body = 0
    for found, instance in detections_of_both(build, figures, tmp_path, DENSEPOSE, figures[1] / "9.png"):
        packed = structures.DensePoseChartResultCompressed(shape_chw=found["uv_shape"], labels_uv_str=found["uv_data"])
        ours = structures.decompress_compressed_densepose_chart_result(packed).labels_uv_uint8.int()
        result = converter.convert(instance.pred_densepose, instance.pred_boxes)
        theirs = structures.quantize_densepose_chart_result(result).labels_uv_uint8.int()
        wrong += ((ours[0] != theirs[0]) | ((ours - theirs).abs().amax(0) > 1)).sum().item()
        pixels += theirs[0].numel()
        on_body += (theirs[0] > 0).sum().item()
    print(f"{wrong} of {pixels} pixels differ; {on_body} are on a body")
    assert wrong < 1e-3 * on_body
