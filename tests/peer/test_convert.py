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

import jobs

CONVERTER = Path(__file__).parents[2] / "tools/convert_detectron2.py"
NARROW = ["MODEL.DEVICE", "cpu", "MODEL.WEIGHTS", "", "MODEL.FPN.OUT_CHANNELS", 16, "MODEL.ROI_BOX_HEAD.FC_DIM", 32]
NARROW += ["MODEL.ROI_MASK_HEAD.CONV_DIM", 8, "INPUT.MIN_SIZE_TEST", 160]
NARROW += ["MODEL.RPN.PRE_NMS_TOPK_TEST", 100]  # among thousands, rounding decides which of two overlapping ones wins
R18 = ["MODEL.RESNETS.DEPTH", 18, "MODEL.RESNETS.RES2_OUT_CHANNELS", 64]


def make_model(recipe, changes):
    config = model_zoo.get_config(recipe)
    config.merge_from_list(NARROW + changes)
    weights = jobs.random_weights(config, 0)
    weights["backbone.bottom_up.stem.conv1.weight"] *= config.MODEL.PIXEL_STD[0] / 58
    model = build_model(config)
    model.load_state_dict(weights)
    return config, model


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
    assert len(ours) == len(theirs) >= 20
    for index, (x0, y0, x1, y1) in enumerate(theirs.pred_boxes.tensor.tolist()):
        box, name = pytest.approx([x0, y0, x1 - x0, y1 - y0], abs=0.05), classes[theirs.pred_classes[index]]
        match = next(found for found in ours if found["category"] == name and found["bbox"] == box)
        assert match["score"] == pytest.approx(theirs.scores[index].item(), rel=1e-3)
        assert "segmentation" in match


def test_a_zoo_pickle_needs_no_options(build, coco, tmp_path):
    config, model = make_model("COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_1x.yaml", [])
    arrays = OrderedDict((name, tensor.numpy()) for name, tensor in model.state_dict().items())
    arrays["proposal_generator.anchor_generator.cell_anchors.0"] = torch.zeros(3, 4).numpy()
    weights = tmp_path / "model_final.pkl"
    weights.write_bytes(pickle.dumps({"model": arrays, "__author__": "Detectron2 Model Zoo"}, protocol=2))
    assert convert(weights).returncode == 0
    classes = [category["name"] for category in COCO_CATEGORIES if category["isthing"]]
    with safe_open(weights.with_suffix(".safetensors"), "numpy") as file:
        assert json.loads(file.metadata()["config"])["data"]["classes"] == classes
    assert_detections_agree(
        build, coco, config, weights, classes, "--set=input.test_short_side=160", "--set=model.rpn.test_pre_nms=100"
    )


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
