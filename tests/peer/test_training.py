"""From the same weights and images, Cairn's losses and weight updates are Detectron2's."""

from collections import Counter, defaultdict
from functools import cache

import pytest
import torch
from detectron2.structures import PolygonMasks
from safetensors.torch import load_file

import jobs
import peer

TOLERANCE = 1e-3
# A ReLU whose input is within rounding of zero can move a draw's updates by 1e-2. A wrong formula moves every draw's.
DRAWS = 5

CASES = {
    "faster_r50_frozen_bn": jobs.FASTER,
    "cascade_r18_group_norm": jobs.CASCADE | {"input.flip": 1},
    "cascade_mask": jobs.CASCADE_MASK | {"input.flip": 1, "input.short_side": [470]},  # room for RoIs on every level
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
    for ours, theirs in zip(peer.read_log(run), steps, strict=True):
        assert ours["losses"].keys() == theirs["losses"].keys()
        step = ours["iteration"]
        errors[f"foreground at {step}"] = relative_error(ours["foreground_rois"], theirs["foreground_rois"])
        for name, loss in theirs["losses"].items():
            errors[f"{name} at {step}"] = relative_error(ours["losses"][name], loss)

    start, ours = load_file(settings["model.weights"]), load_file(run / "model.safetensors")
    for name, theirs in model.state_dict().items():
        errors[name] = relative_error(ours[name] - start[name], theirs - start[name])
    return errors


def disagreements(draw, peer_changes=()):
    """The errors of each loss and tensor that misses in most draws. A first step's loss may not miss in any."""
    errors = defaultdict(list)
    misses = Counter()
    for taken in range(1, DRAWS + 1):
        for name, error in errors_of_draw(*draw(taken - 1), peer_changes).items():
            errors[name].append(error)
            misses[name] += not error <= TOLERANCE
        print(f"draw {taken}: the largest error is {max(values[-1] for values in errors.values()):.1e}")
        if taken - max(misses.values()) > DRAWS // 2 or max(misses.values()) > DRAWS // 2:
            break  # more draws cannot change the verdict
    return {
        name: errors[name] for name, count in misses.items() if count > (0 if name.endswith(" at 1") else DRAWS // 2)
    }


def draws_of(build, coco, folder, changes):
    """A function from a draw's number to its settings and Cairn's run."""
    return cache(lambda n: (jobs.train_cairn(build, coco, folder / str(n), changes, n), folder / f"{n}/run"))


@pytest.mark.parametrize("case", CASES)
def test_losses_and_updates_agree(build, coco, tmp_path, case):
    assert disagreements(draws_of(build, coco, tmp_path, CASES[case])) == {}


def test_small_changes_of_formula_are_noticed(build, coco, tmp_path):
    draws = draws_of(build, coco, tmp_path, jobs.MASK)
    assert disagreements(draws) == {}

    half_pixel_off = disagreements(draws, ["MODEL.ROI_MASK_HEAD.POOLER_TYPE", "ROIAlign"])
    assert "roi_heads.mask_head.mask_fcn1.weight" in half_pixel_off
    assert "roi_heads.box_head.fc1.weight" not in half_pixel_off

    smoothed = disagreements(draws, ["MODEL.RPN.SMOOTH_L1_BETA", 1 / 9])
    assert {"loss_rpn_loc at 1", "proposal_generator.rpn_head.anchor_deltas.weight"} <= smoothed.keys()
