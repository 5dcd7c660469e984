"""The keypoint head on COCO's people, and the DensePose head on generated figures."""

import json

import numpy as np
import pytest
import torch
from detectron2.data import DatasetMapper
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import densepose_peer
import jobs
import peer
from figures import write_figures
from test_detections import BARELY_TRAINED
from test_training import disagreements, draws_of

SMALL = {"model.backbone.depth": 18}
KEYPOINTS = SMALL | {"model.keypoints": {"convs": 2, "channels": 16}, "model.box.smooth_l1": 0.5}
DENSEPOSE = SMALL | {"model.densepose": {"convs": 2, "channels": 16}, "model.box.legacy_align": True}
FIGURES = ["AP", "AP50", "AP75", "APm", "APl", "AR", "AR50", "AR75", "ARm", "ARl"]

needs_densepose = pytest.mark.skipif(not densepose_peer.is_available(), reason=f"{densepose_peer.VARIABLE} is not set")


@pytest.fixture
def people(coco, tmp_path):
    """Both splits in one file, since each has few images with several people."""
    root = coco[1].parent
    both = {"info": {}, "images": [], "annotations": []}
    for split in "train2017", "val2017":
        part = json.loads((root / f"annotations/person_keypoints_{split}.json").read_text())
        both["images"] += [image | {"file_name": f"{split}/{image['file_name']}"} for image in part["images"]]
        both["annotations"] += part["annotations"]
        both["categories"] = part["categories"]
    (tmp_path / "people.json").write_text(json.dumps(both))
    return tmp_path / "people.json", root


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    return write_figures(tmp_path_factory.mktemp("figures"), 10, 160)


def detections_of_both(build, data, folder, model, file):
    """Pairs each of Detectron2's detections with Cairn's."""
    settings = jobs.train_cairn(build, data, folder, model | BARELY_TRAINED | {"model.detections.limit": 12}, draw=0)
    weights = folder / "run/model.safetensors"
    jobs.run(build / "cairn", "predict", weights, file, "--out", folder / "out", "--min-score=0.05")
    ours = json.loads((folder / "out/detections.json").read_text())
    config = peer.detectron2_config(settings)
    with torch.no_grad():
        image = DatasetMapper(config, is_train=False)({"file_name": str(file)})
        theirs = peer.load_model(config, weights).eval()([image])[0]["instances"]
    assert len(ours) == len(theirs) == 12
    return [(found, theirs[index]) for index, found in enumerate(ours)]


def test_keypoint_losses_and_updates_agree(build, people, tmp_path):
    missed = disagreements(draws_of(build, people, tmp_path, KEYPOINTS | {"input.flip": 1}))
    # A softmax ignores this bias, so its gradient is only rounding, and its update is a weight decay of about 1e-5.
    assert max(missed.pop("roi_heads.keypoint_head.score_lowres.bias", [0])) * 1e-5 < 2e-7
    assert missed == {}


def test_keypoints_agree(build, people, tmp_path):
    pairs = detections_of_both(build, people, tmp_path, KEYPOINTS, people[1] / "val2017/000000252219.jpg")
    ours = np.array([found["keypoints"] for found, _ in pairs]).reshape(-1, 3)
    theirs = np.concatenate([found.pred_keypoints[0] for _, found in pairs]) - [0.5, 0.5, 0]  # as its evaluator does
    assert ours[:, 2] == pytest.approx(theirs[:, 2], rel=1e-3)
    moved = abs(ours - theirs)[:, :2].max(1) > 0.05
    print(f"{moved.sum()} of {moved.size} keypoints differ")
    assert moved.mean() < 0.02  # two pixels can tie for a peak


@pytest.mark.parametrize("sigmas", [None, np.linspace(0.02, 0.15, 17).tolist()])
@pytest.mark.parametrize("with_boxes", [False, True])
def test_keypoint_scores_equal_pycocotools(build, people, tmp_path, sigmas, with_boxes):
    draw = np.random.default_rng(0)
    results = []
    for item in json.loads(people[0].read_text())["annotations"] * 3:  # some images pass the limit of 20
        points = np.reshape(item["keypoints"], (17, 3)).astype(float)
        points[points[:, 2] == 0, :2] = item["bbox"][:2]
        points[:, :2] += draw.normal(size=(17, 2)) * item["area"] ** 0.5 * draw.choice([0.02, 0.06, 0.15, 1])
        result = {key: item[key] for key in ["image_id", "category_id"] + ["bbox"] * with_boxes}
        results.append(result | {"keypoints": points.ravel().tolist(), "score": round(draw.uniform(), 2)})
    (tmp_path / "results.json").write_text(json.dumps(results))
    options = ["--set", f"model.keypoints.sigmas={sigmas}"] if sigmas else []
    ours = json.loads(jobs.run(build / "cairn", "score", people[0], tmp_path / "results.json", "--json", *options))

    truth = COCO(people[0])
    theirs = COCOeval(truth, truth.loadRes(results), "keypoints")
    if sigmas:
        theirs.params.kpt_oks_sigmas = np.array(sigmas)
    theirs.evaluate()
    theirs.accumulate()
    theirs.summarize()
    assert 0.02 < ours["keypoints"]["AP"] < 0.98
    assert ours["keypoints"] == pytest.approx(dict(zip(FIGURES, theirs.stats, strict=True)), abs=1e-6)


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
