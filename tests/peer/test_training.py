"""From the same weights and images, Cairn's losses and weight updates are Detectron2's."""

import numpy as np
import pytest
import torch
from detectron2.structures import PolygonMasks
from safetensors.torch import load_file

import jobs
import peer

TOLERANCE = 1e-3
# A ReLU whose input is within rounding of zero can move one draw by 1e-2. A wrong formula moves every draw.
DRAWS = 3

CASES = {
    "faster_r50_frozen_bn": jobs.FASTER,
    "cascade_r18_group_norm": jobs.CASCADE,
    "cascade_mask": jobs.CASCADE_MASK | {"input.short_side": [470]},  # large enough for RoIs on every level
    "accumulation_and_schedule": jobs.MASK
    | {
        "solver.accumulate": 2,
        "solver.iterations": 4,
        "solver.lr": 0.002,
        "solver.weight_decay": 0.1,
        "solver.warmup": 2,
        "solver.decay_at": [3],
    },
}


@pytest.fixture(autouse=True)
def same_mask_targets(build, monkeypatch):
    """Gives Detectron2 Cairn's mask targets. They differ in a few pixels in a million: see test_mask_targets.py."""

    def draw(masks, boxes, _side):
        return torch.from_numpy(jobs.draw_mask_targets(build, masks.polygons, boxes.numpy()))

    monkeypatch.setattr(PolygonMasks, "crop_and_resize", draw)


def relative_error(ours, theirs):
    ours, theirs = (torch.as_tensor(values, dtype=torch.float64) for values in (ours, theirs))
    return 0.0 if ours.equal(theirs) else float((ours - theirs).norm() / theirs.norm())


def errors_of_draw(settings, run, peer_changes):
    config = peer.detectron2_config(settings)
    config.merge_from_list(peer_changes)
    model = peer.load_model(config, settings["model.weights"])
    steps = peer.train_steps(model, config, settings, peer.load_batch(config, settings))
    errors = {}
    for ours, theirs in zip(peer.read_metrics(run), steps, strict=True):
        assert ours["losses"].keys() == theirs["losses"].keys()
        step = ours["iteration"]
        errors[f"foreground at {step}"] = relative_error(ours["foreground_rois"], theirs["foreground_rois"])
        for name, loss in theirs["losses"].items():
            errors[f"{name} at {step}"] = relative_error(ours["losses"][name], loss)

    start, ours = load_file(settings["model.weights"]), load_file(run / "model.safetensors")
    for name, theirs in model.state_dict().items():
        errors[name] = relative_error(ours[name] - start[name], theirs - start[name])
    return errors


def disagreements(draws, peer_changes=()):
    """The losses and tensors whose median error over the draws is too large, or is NaN."""
    errors = [errors_of_draw(settings, run, peer_changes) for settings, run in draws]
    medians = {name: float(np.median([draw[name] for draw in errors])) for name in errors[0]}
    print("largest error in each draw:", *(f"{max(draw.values()):.1e}" for draw in errors))
    print(f"largest median: {max(medians.values()):.1e}, {max(medians, key=medians.get)}")
    return {name: error for name, error in medians.items() if not error <= TOLERANCE}


def train_draws(build, coco, folder, changes):
    return [(jobs.train_cairn(build, coco, folder / str(n), changes, n), folder / f"{n}/run") for n in range(DRAWS)]


@pytest.mark.parametrize("case", CASES)
def test_losses_and_updates_agree(build, coco, tmp_path, case):
    assert disagreements(train_draws(build, coco, tmp_path, CASES[case])) == {}


def test_small_changes_of_formula_are_noticed(build, coco, tmp_path):
    draws = train_draws(build, coco, tmp_path, jobs.MASK)
    assert disagreements(draws) == {}

    half_pixel_off = disagreements(draws, ["MODEL.ROI_MASK_HEAD.POOLER_TYPE", "ROIAlign"])
    assert "roi_heads.mask_head.mask_fcn1.weight" in half_pixel_off
    assert "roi_heads.box_head.fc1.weight" not in half_pixel_off

    smoothed = disagreements(draws, ["MODEL.RPN.SMOOTH_L1_BETA", 1 / 9])
    assert {"loss_rpn_loc at 1", "proposal_generator.rpn_head.anchor_deltas.weight"} <= smoothed.keys()
