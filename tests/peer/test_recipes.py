"""AdamW, clipping and the cosine schedule are PyTorch's, and TensorBoard reads a run's events."""

import shutil

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator

import jobs
import peer

STEPS = 4
CLIP = 0.5


@pytest.fixture(scope="module")
def run(build, coco, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adamw")
    changes = {
        "solver.optimizer": "adamw",
        "solver.lr": 0.001,
        "solver.weight_decay": 0.5,
        "solver.schedule": "cosine",
        "solver.clip_norm": CLIP,
        "solver.iterations": STEPS,
        "checkpoint.every": 1,
        "checkpoint.keep": STEPS,
        "validate.every": 1,
        "data.val.annotations": str(folder / "data/annotations.json"),
        "data.val.images": str(folder / "data"),
    }
    jobs.train_cairn(build, coco, folder, jobs.MASK | changes, 0)
    return folder / "run"


def test_adamw_with_clipping_and_a_cosine_is_pytorchs(run):
    """Each step's gradient is worked out from the first moments in the checkpoints, and given to PyTorch."""
    prefix = "optimizer/momentum/"
    states = [load_file(path) for path in sorted((run / "checkpoints").iterdir())]
    start = load_file(run.parent / "start.safetensors")
    weights = {name: start[name].double() for name in start if prefix + name in states[0]}
    optimizer = torch.optim.AdamW(weights.values(), lr=0.001, weight_decay=0.5)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for before, state, line in zip([{}, *states[:-1]], states, peer.read_log(run), strict=True):
        for name, weight in weights.items():
            weight.grad = (
                state[prefix + name].double() - 0.9 * before.get(prefix + name, torch.zeros(())).double()
            ) * 10
        assert line["grad_norm"] > CLIP
        assert torch.nn.utils.get_total_norm([weight.grad for weight in weights.values()]) == pytest.approx(CLIP, 1e-4)
        assert line["lr"] == pytest.approx(schedule.get_last_lr()[0])
        optimizer.step()
        schedule.step()
    for name, weight in weights.items():
        assert (states[-1][name] - weight).norm() <= 1e-3 * (weight - start[name]).norm(), name


def test_tensorboard_shows_each_step_once_after_a_crash(build, run, tmp_path):
    run = shutil.copytree(run, tmp_path / "run")
    checkpoints = sorted((run / "checkpoints").iterdir())
    for path in checkpoints[2:]:
        path.unlink()
    (events,) = (run / "tensorboard").iterdir()
    events.write_bytes(events.read_bytes()[:-7])
    jobs.run(build / "cairn", "resume", run, "--set", "solver.lr=0.0001", "--set", "checkpoint.every=1")

    scalars = event_accumulator.EventAccumulator(str(run / "tensorboard")).Reload()
    tensors = plugin_event_accumulator.EventAccumulator(str(run / "tensorboard")).Reload()
    for tag, log, value in [
        ("train/loss", "metrics", lambda line: line["loss"]),
        ("train/lr", "metrics", lambda line: line["lr"]),
        ("train/seconds/forward", "metrics", lambda line: line["seconds"]["forward"]),
        ("validation/loss", "validation", lambda line: line["loss"]),
        ("validation/mask/AP", "validation", lambda line: line["mask"]["AP"]),
    ]:
        logged = [value(line) for line in peer.read_log(run, log)]
        assert [event.step for event in scalars.Scalars(tag)] == [1, 2, 3, 4]
        assert [event.step for event in tensors.Tensors(tag)] == [1, 2, 3, 4]
        assert [event.value for event in scalars.Scalars(tag)] == pytest.approx(logged)
