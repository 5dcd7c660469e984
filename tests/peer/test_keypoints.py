"""The keypoint head on COCO's people."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import jobs
from test_convert import AS_NARROW, R18, assert_detections_agree, config_of, convert, make_model, save_as_zoo
from test_detections import detections_of_both
from test_training import disagreements, draws_of

KEYPOINTS = {"model.backbone.depth": 18, "model.keypoints": {"convs": 2, "channels": 16}, "model.box.smooth_l1": 0.5}
FIGURES = ["AP", "AP50", "AP75", "APm", "APl", "AR", "AR50", "AR75", "ARm", "ARl"]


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


def test_a_keypoint_model_gets_cocos_skeleton(build, coco, tmp_path):
    head = ["MODEL.ROI_KEYPOINT_HEAD.CONV_DIMS", (8, 8), *R18]
    config, model = make_model("COCO-Keypoints/keypoint_rcnn_R_50_FPN_1x.yaml", head)
    weights = save_as_zoo(model, tmp_path / "model_final.pkl")
    people = coco[0].with_name("person_keypoints_val2017.json")
    named = save_as_zoo(model, tmp_path / "named.pkl")
    assert convert(named, "--classes", people).returncode == 0
    assert convert(weights).returncode == 0
    usual, stated = (config_of(file)["model"]["keypoints"] for file in (weights, named))
    assert usual["names"] == stated["names"]
    assert sorted(map(sorted, usual["limbs"])) == sorted(map(sorted, stated["limbs"]))
    for ours, theirs in assert_detections_agree(build, coco, config, weights, ["person"], *AS_NARROW):
        assert ours["keypoints"][2::3] == pytest.approx(theirs.pred_keypoints[0, :, 2].tolist(), rel=2e-3)
