"""The peers of `cairn score`, apart from Detectron2 so that they run without PyTorch."""

import time
from typing import Any

import hotcoco
from pycocotools import coco, cocoeval

LIBRARIES = {"pycocotools": (coco.COCO, cocoeval.COCOeval), "hotcoco": (hotcoco.COCO, hotcoco.COCOeval)}


def score(library: str, truth_file: str, results_file: str, kinds: list[str]) -> dict[str, Any]:
    """Reads each file once. The time leaves out Python's start."""
    reader, evaluator = LIBRARIES[library]
    start = time.perf_counter()
    truth = reader(truth_file)
    results = truth.loadRes(results_file)
    precisions = []
    for kind in kinds:
        evaluation = evaluator(truth, results, kind)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
        precisions.append(float(evaluation.stats[0]))
    return {"seconds": time.perf_counter() - start, "AP": precisions}
