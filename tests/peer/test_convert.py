"""What Detectron2 saves gives its own detections in Cairn once converted, and nothing in such a file is run."""

import json
import os
import pickle
import subprocess
import sys
from collections import OrderedDict
from pathlib import Path

import pytest
import torch
from detectron2 import model_zoo
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.data.datasets.builtin_meta import COCO_CATEGORIES
from detectron2.data.detection_utils import read_image
from detectron2.engine import DefaultPredictor
from detectron2.modeling import build_model
from detectron2.solver import build_lr_scheduler, build_optimizer
from safetensors import safe_open

import densepose_peer
import jobs
from test_densepose import needs_densepose

CONVERTER = Path(__file__).parents[2] / "tools/convert_detectron2.py"
NARROW = ["MODEL.DEVICE", "cpu", "MODEL.WEIGHTS", "", "MODEL.FPN.OUT_CHANNELS", 16, "MODEL.ROI_BOX_HEAD.FC_DIM", 32]
NARROW += ["MODEL.ROI_MASK_HEAD.CONV_DIM", 8, "INPUT.MIN_SIZE_TEST", 160]
NARROW += ["MODEL.RPN.PRE_NMS_TOPK_TEST", 100]  # among thousands, rounding decides which of two overlapping ones wins
R18 = ["MODEL.RESNETS.DEPTH", 18, "MODEL.RESNETS.RES2_OUT_CHANNELS", 64]
AS_NARROW = "--set=input.test_short_side=160", "--set=model.rpn.test_pre_nms=100"


def make_model(recipe, changes, change_recipe=lambda config: None):
    config = model_zoo.get_config(recipe)
    change_recipe(config)
    config.merge_from_list(NARROW + changes)
    weights = jobs.random_weights(config, 0)
    weights["backbone.bottom_up.stem.conv1.weight"] *= config.MODEL.PIXEL_STD[0] / 58
    model = build_model(config)
    model.load_state_dict(weights)
    return config, model


def save_as_zoo(model, file):
    arrays = OrderedDict((name, tensor.numpy()) for name, tensor in model.state_dict().items())
    arrays["proposal_generator.anchor_generator.cell_anchors.0"] = torch.zeros(3, 4).numpy()
    file.write_bytes(pickle.dumps({"model": arrays, "__author__": "Detectron2 Model Zoo"}, protocol=2))
    return file


def config_of(weights):
    with safe_open(weights.with_suffix(".safetensors"), "numpy") as file:
        return json.loads(file.metadata()["config"])


def convert(weights, *options):
    out = weights.with_suffix(".safetensors")
    result = subprocess.run(
        [sys.executable, CONVERTER, weights, "--out", out, *options], capture_output=True, text=True
    )
    assert out.exists() == (result.returncode == 0)
    return result


def assert_detections_agree(build, coco, config, weights, classes, *options):
    file = sorted(coco[1].iterdir())[0]
    command = [build / "cairn", "predict", weights.with_suffix(".safetensors"), file, "--out", weights.parent / "out"]
    ours = json.loads(jobs.run(*command, "--min-score=0.05", "--no-draw", "--json", *options))
    config.MODEL.WEIGHTS = str(weights)
    theirs = DefaultPredictor(config)(read_image(str(file), "BGR").copy())["instances"]
    pairs = jobs.pair_detections(ours, theirs, classes)
    assert all(("segmentation" in found) == config.MODEL.MASK_ON for found, _ in pairs)
    return pairs


def test_a_zoo_pickle_needs_no_options(build, coco, tmp_path):
    config, model = make_model("COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_1x.yaml", [])
    weights = save_as_zoo(model, tmp_path / "model_final.pkl")
    assert convert(weights).returncode == 0
    classes = [category["name"] for category in COCO_CATEGORIES if category["isthing"]]
    assert config_of(weights)["data"]["classes"] == classes
    assert_detections_agree(build, coco, config, weights, classes, *AS_NARROW)


@needs_densepose
def test_a_densepose_model_needs_no_options(build, coco, tmp_path):
    head = {"NUM_STACKED_CONVS": 2, "CONV_HEAD_DIM": 8, "DECODER_CONV_DIMS": 16, "DECODER_NUM_CLASSES": 16}
    changes = [item for key, value in head.items() for item in (f"MODEL.ROI_DENSEPOSE_HEAD.{key}", value)]
    config, model = make_model("COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml", changes + R18, densepose_peer.use_recipe)
    weights = save_as_zoo(model, tmp_path / "model_final.pkl")
    assert convert(weights).returncode == 0
    pairs = assert_detections_agree(build, coco, config, weights, ["person"], *AS_NARROW)
    assert all("uv_data" in ours for ours, _ in pairs)


def test_keypoints_are_named_as_labelling_tools_write_them(tmp_path):
    head = ["MODEL.ROI_KEYPOINT_HEAD.CONV_DIMS", (8,), "MODEL.ROI_KEYPOINT_HEAD.NUM_KEYPOINTS", 2, *R18]
    weights = save_as_zoo(make_model("COCO-Keypoints/keypoint_rcnn_R_50_FPN_1x.yaml", head)[1], tmp_path / "model.pkl")

    def convert_with(skeleton):
        bird = {"id": 1, "name": "bird", "keypoints": ["beak", "tail"], "skeleton": skeleton}
        (tmp_path / "birds.json").write_text(json.dumps({"categories": [bird]}))
        return convert(weights, "--classes", tmp_path / "birds.json").stderr

    assert "it has 2 keypoints" in convert(weights).stderr
    assert "birds.json: the skeleton of bird should be pairs" in convert_with([[1, None]])
    assert "birds.json: the skeleton of bird joins" in convert_with([[1, 3]])
    convert_with([["1", 0.0]])
    assert config_of(weights)["model"]["keypoints"]["limbs"] == [["tail", "beak"]]


def test_a_checkpoint_with_its_config(build, coco, tmp_path):
    changes = ["INPUT.FORMAT", "RGB", "MODEL.PIXEL_STD", [58.0, 57.0, 56.0], "MODEL.RESNETS.NORM", "GN"]
    changes += ["MODEL.ROI_HEADS.NUM_CLASSES", 2, "MODEL.ANCHOR_GENERATOR.ASPECT_RATIOS", [[0.4, 1.5]], *R18]
    config, model = make_model("Misc/cascade_mask_rcnn_R_50_FPN_1x.yaml", changes)
    optimizer = build_optimizer(config, model)
    state = {"optimizer": optimizer, "scheduler": build_lr_scheduler(config, optimizer)}
    DetectionCheckpointer(model, str(tmp_path), **state).save("model", iteration=7)
    weights = tmp_path / "model.pth"
    (tmp_path / "base.yaml").write_text(config.dump())
    (tmp_path / "classes.txt").write_bytes("\ufeffno\r\ncafé: #1\r\n".encode())
    options = ["--classes", tmp_path / "classes.txt", "--config", tmp_path / "config.yaml"]

    assert "2 classes" in convert(weights).stderr
    assert "--config" in convert(weights, *options[:2]).stderr
    options[-1].write_text("_BASE_: base.yaml\nMODEL: {ROI_BOX_HEAD: {POOLER_TYPE: ROIAlign}}")
    assert "POOLER_TYPE" in convert(weights, *options).stderr
    options[-1].write_text("_BASE_: base.yaml")
    assert convert(weights, *options).returncode == 0
    assert_detections_agree(build, coco, config, weights, ["no", "café: #1"])


def test_saved_pixel_statistics_override_the_config(build, coco, tmp_path):
    mean, std = [90.5, 110.25, 140.1], [57.375, 50.0, 64.3]
    changes = ["MODEL.PIXEL_MEAN", mean, "MODEL.PIXEL_STD", std, *R18]
    config, model = make_model("COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml", changes)
    state = model.state_dict() | {"pixel_mean": model.pixel_mean, "pixel_std": model.pixel_std}
    weights = tmp_path / "model.pth"
    torch.save({"model": state}, weights)
    assert "its own MODEL.PIXEL_STD" in convert(weights).stderr
    assert_detections_agree(build, coco, config, weights, config_of(weights)["data"]["classes"], *AS_NARROW)

    other = tmp_path / "other.pth"
    torch.save({"model": state | {"pixel_std": model.pixel_std / 255}}, other)
    assert "MODEL.PIXEL_STD is [0.225" in convert(other).stderr
    torch.save({"model": state}, other)
    (tmp_path / "config.yaml").write_text("MODEL: {PIXEL_MEAN: [1, 2, 3], PIXEL_STD: [4, 5, 6]}")
    assert convert(other, "--config", tmp_path / "config.yaml").returncode == 0
    assert (config_of(other)["input"]["mean"], config_of(other)["input"]["std"]) == (mean, std)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("MODEL: {ROI_BOX_HEAD: {USE_SIGMOID_CE: true}}", "USE_SIGMOID_CE is True"),
        ("MODEL: {PROPOSAL_GENERATOR: {MIN_SIZE: 16}}", "MIN_SIZE is 16"),
        ("INPUT: {FORMAT: YUV-BT.601}", "FORMAT is YUV"),
    ],
)
def test_a_model_whose_tensors_fit_but_mean_something_else_is_refused(tmp_path, setting, cause):
    weights = save_as_zoo(make_model("COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml", R18)[1], tmp_path / "model.pkl")
    (tmp_path / "config.yaml").write_text(setting)
    result = convert(weights, "--config", tmp_path / "config.yaml")
    assert result.returncode == 2
    assert cause in result.stderr


@pytest.mark.parametrize("save", [torch.save, lambda value, path: path.write_bytes(pickle.dumps(value))])
def test_a_file_that_would_run_code_is_refused(tmp_path, save):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    save({"model": {"backbone.fpn_output2.weight": MakesAFolder()}}, tmp_path / "model.pth")
    result = convert(tmp_path / "model.pth")
    assert result.returncode == 2
    assert "posix.mkdir" in result.stderr
    assert not (tmp_path / "ran").exists()
