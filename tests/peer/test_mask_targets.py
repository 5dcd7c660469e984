"""Cairn draws the mask targets that Detectron2 draws with pycocotools."""

import json

import numpy as np
from detectron2.structures.masks import rasterize_polygons_within_box

import jobs


def test_mask_targets_agree(build, coco):
    objects = [item for item in json.loads(coco[0].read_text())["annotations"] if not item["iscrowd"]]
    # Each object as seen in its own box, and in four that are off by up to a quarter, as proposals are.
    outlines = [[np.array(polygon) for polygon in item["segmentation"]] for item in objects * 5]
    x, y, width, height = np.array([item["bbox"] for item in objects * 5]).T
    shifts = np.random.default_rng(0).uniform(-0.25, 0.25, (4, len(outlines)))
    shifts[:, : len(objects)] = 0
    boxes = np.float32([x, y, x + width, y + height] + shifts * [width, height, width, height]).T

    theirs = np.stack([rasterize_polygons_within_box(*pair, 28) for pair in zip(outlines, boxes, strict=True)])
    wrong = jobs.draw_mask_targets(build, outlines, boxes) != theirs
    print(f"{wrong.sum()} of {wrong.size} pixels differ, in {wrong.any((1, 2)).sum()} of {len(boxes)} targets")
    assert 0.3 < theirs.mean() < 0.8
    assert wrong.mean() < 1e-4  # Cairn's vertices are floats, and pycocotools' are doubles
