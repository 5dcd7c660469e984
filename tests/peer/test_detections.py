"""A model file gives the same detections in Detectron2, and saved results the same scores in pycocotools."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from detectron2.data import DatasetMapper
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import jobs
import peer

BARELY_TRAINED = {"solver.lr": 0.0001, "model.rpn.test_post_nms": 200}
FIGURES = ["AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR100", "ARs", "ARm", "ARl"]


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


@pytest.mark.parametrize("model", ["FASTER", "MASK", "CASCADE_MASK"])
def test_detections_agree(build, coco, tmp_path, model):
    settings = jobs.train_cairn(build, coco, tmp_path, getattr(jobs, model) | BARELY_TRAINED, draw=0)
    weights = tmp_path / "run/model.safetensors"
    files = sorted(coco[1].iterdir())[:3]
    jobs.run(build / "cairn", "predict", weights, *files, "--out", tmp_path / "out", "--min-score=0.05", "--no-draw")
    detections = json.loads((tmp_path / "out/detections.json").read_text())

    config = peer.detectron2_config(settings)
    detector = peer.load_model(config, weights).eval()
    categories = sorted(json.loads(coco[0].read_text())["categories"], key=lambda category: category["id"])
    for file in files:
        with torch.no_grad():
            theirs = detector([DatasetMapper(config, is_train=False)({"file_name": str(file)})])[0]["instances"]
        ours = [detection for detection in detections if Path(detection["file"]).name == file.name]
        pairs = jobs.pair_detections(ours, theirs, [category["name"] for category in categories])
        if config.MODEL.MASK_ON:
            wrong = sum((rle.decode(one["segmentation"]) != other.pred_masks[0].numpy()).sum() for one, other in pairs)
            assert wrong < 1e-3 * theirs.pred_masks.sum()


def test_saved_results_score_the_same_in_pycocotools(build, coco, tmp_path):
    settings = jobs.train_cairn(build, coco, tmp_path, jobs.MASK | BARELY_TRAINED, draw=0)
    truth_file, results_file = Path(settings["data.train.annotations"]), tmp_path / "results.json"

    def evaluate():
        data = json.dumps({"annotations": str(truth_file), "images": settings["data.train.images"]})
        options = ["--set", f"data.val={data}", "--out", results_file, "--json"]
        scores = jobs.run(build / "cairn", "eval", tmp_path / "run/model.safetensors", *options)
        return json.loads(scores), json.loads(results_file.read_text())

    # An untrained model scores zero, which would prove little. So add some of its detections, shifted, to the truth.
    truth = json.loads(truth_file.read_text())
    for index, found in enumerate(evaluate()[1][::3]):
        mask = np.roll(rle.decode(found["segmentation"]), index % 2, axis=1)
        x, y, width, height = found["bbox"]
        if mask.any():
            shifted = rle.encode(np.asfortranarray(mask))
            shifted["counts"] = shifted["counts"].decode()
            box = [x, y, width * (1 - 0.071 * (index % 7)), height]  # no IoU lies exactly on a threshold
            fields = {"id": index + 1, "bbox": box, "segmentation": shifted, "area": int(mask.sum()), "iscrowd": 0}
            truth["annotations"].append(found | fields)
    truth_file = tmp_path / "truth.json"
    truth_file.write_text(json.dumps(truth))

    scores, results = evaluate()
    for ours, kind, other in (scores["box"], "bbox", "segmentation"), (scores["mask"], "segm", "bbox"):
        reference = COCO(truth_file)
        # pycocotools takes a result's area from its box, if it has one.
        own_fields = [{key: value for key, value in result.items() if key != other} for result in results]
        theirs = COCOeval(reference, reference.loadRes(own_fields), kind)
        theirs.evaluate()
        theirs.accumulate()
        theirs.summarize()
        assert 0.02 < ours["AP"] < 0.98
        expected = {name: None if value < 0 else value for name, value in zip(FIGURES, theirs.stats, strict=True)}
        assert {name: ours[name] for name in FIGURES} == pytest.approx(expected, abs=1e-6)
