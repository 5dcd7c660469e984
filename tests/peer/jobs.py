"""Runs Cairn on small jobs in which nothing is left to chance."""

import subprocess

import numpy as np
import pytest
import torch
from detectron2.modeling import build_model
from safetensors.torch import save_file

import peer

FASTER = {"model.backbone.depth": 50}
CASCADE = {
    "model.backbone.depth": 18,
    "model.backbone.norm": "group",
    "model.backbone.freeze": 0,
    "model.box.stage_ious": [0.5, 0.6, 0.7],
}
MASK = {"model.backbone.depth": 18, "model.mask": {"convs": 2, "channels": 16}}
CASCADE_MASK = MASK | {"model.box.stage_ious": [0.5, 0.6, 0.7]}


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def pair_detections(ours, theirs, classes):
    """Pairs each of Detectron2's instances with one of Cairn's detections, of the same class, box and score."""
    assert len(ours) == len(theirs) >= 20
    unpaired, pairs = list(ours), []
    for index, (x0, y0, x1, y1) in enumerate(theirs.pred_boxes.tensor.tolist()):
        box, name = np.array([x0, y0, x1 - x0, y1 - y0]), classes[theirs.pred_classes[index]]
        match = min((one for one in unpaired if one["category"] == name), key=lambda one: abs(one["bbox"] - box).max())
        unpaired.remove(match)
        assert match["bbox"] == pytest.approx(box, abs=0.05)
        assert match["score"] == pytest.approx(theirs.scores[index].item(), rel=1e-3)
        pairs.append((match, theirs[index]))
    return pairs


def draw_mask_targets(build, outlines, boxes):
    """Cairn's 28 x 28 target for each list of polygons, as seen in its box."""
    polygons = [polygon for outline in outlines for polygon in outline]
    arrays = (
        boxes.ravel(),
        range(len(boxes)),
        np.concatenate(polygons),
        np.cumsum([0] + [len(polygon) // 2 for polygon in polygons]),
        np.cumsum([0] + [len(outline) for outline in outlines]),
    )
    text = "\n".join(" ".join(map(str, [len(array), *array])) for array in arrays)
    return np.array(run(build / "tests/draw_mask_targets", input=text).split()).reshape(-1, 28, 28) == "1"


def random_weights(config, seed):
    """Unlike a fresh model's, these leave no bias at zero, no norm at identity and no predicted box where it was."""
    generator = torch.Generator().manual_seed(seed)
    weights = {}
    for name, tensor in build_model(config).state_dict().items():
        noise = torch.randn(tensor.shape, generator=generator)
        if tensor.dim() > 1:
            gain = 0.05 if "anchor_deltas" in name else 0.5 if "fpn" in name or "bbox_pred" in name else 1.4
            weights[name] = noise * gain / tensor[0].numel() ** 0.5
        elif name.endswith(("weight", "running_var")):
            in_branch = ".res" in name and name.endswith(("conv2.norm.weight", "conv3.norm.weight"))
            weights[name] = (noise * 0.1).exp() * (0.5 if in_branch else 1)
        else:
            weights[name] = noise * 0.1
    return weights


def train_cairn(build, coco, folder, changes, draw):
    """Trains into folder/run from the images and weights of this draw, and returns the settings."""
    side = changes.get("input.short_side", [150])[0]
    sizes = [(2 * side, side * 7 // 4), (side, side * 9 // 10)]  # one is shrunk and one enlarged; both are padded
    settings = peer.write_dataset(*coco, folder / "data", sizes, skip=2 * draw) | {
        "precision": "fp32",
        "input.short_side": [side],
        "input.test_short_side": side,
        "input.max_side": 2 * side,
        "input.flip": 0,
        "model.weights": str(folder / "start.safetensors"),
        "model.fpn.channels": 16,
        # The samplers keep every candidate.
        "model.rpn.samples": (side + 32) * (side * 8 // 7 + 32) // 4,
        "model.rpn.post_nms": 100,
        "model.box.samples": 512,
        "model.box.hidden": 64,
        "solver.iterations": 1,
        "solver.lr": 1.0,  # so that rounding the new weights loses little of the update
        "solver.warmup": 0,
        "solver.decay_at": [],
    }
    settings |= changes
    save_file(random_weights(peer.detectron2_config(settings), draw), settings["model.weights"])
    run(*peer.train_command(build / "cairn", settings, folder / "run"))
    return settings
