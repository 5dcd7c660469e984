"""Times a Mask R-CNN R50-FPN training step at batch 2 in Cairn and in Detectron2, in turns, on the same cores.

Cairn's time includes waiting for data. Detectron2's images are loaded beforehand.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import torch

import peer

THREADS = len(os.sched_getaffinity(0))


@dataclass
class Measurements:
    seconds: list[float] = field(default_factory=list)
    foreground: list[int] = field(default_factory=list)
    peak_bytes: int = 0

    def take(self, command: list[str], run: Path, warm_up: int) -> None:
        # A child of this process would inherit its peak memory. GNU time's child does not.
        memory = run.with_suffix(".kib")
        execute(["time", "--format=%M", f"--output={memory}", *command])
        self.peak_bytes = max(self.peak_bytes, 1024 * int(memory.read_text()))
        for step in peer.read_metrics(run)[warm_up:]:
            self.seconds.append(step["seconds"]["total"])
            self.foreground.append(step["foreground_rois"])

    def row(self, name: str) -> str:
        spread = f"{min(self.seconds):.2f} to {max(self.seconds):.2f}"
        cells = name, f"{median(self.seconds):.2f}", spread, f"{self.peak_bytes / 1e9:.2f}", median(self.foreground)
        return "| {} | {} | {} | {} | {:g} |".format(*cells)


def execute(command: list[str]) -> None:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{result.stderr}")


def train_detectron2(settings: peer.Settings, run: Path) -> None:
    """Writes the part of Cairn's metrics.jsonl that the benchmark reads."""
    torch.set_num_threads(THREADS)
    config = peer.detectron2_config(settings)
    model = peer.load_model(config, Path(settings["model.weights"])).to(memory_format=torch.channels_last)
    batch = peer.load_batch(config, settings)
    run.mkdir()
    with (run / "metrics.jsonl").open("w") as metrics:
        start = time.perf_counter()
        for step in peer.train_steps(model, config, settings, batch):
            print(json.dumps(step | {"seconds": {"total": time.perf_counter() - start}}), file=metrics)
            start = time.perf_counter()


def prepare(options: argparse.Namespace, work: Path) -> peer.Settings:
    """Writes the images, and the weights from which both programs start."""
    if not options.coco:
        execute([options.cairn, "sample", str(work / "sample")])
    annotations, images = options.coco or (work / "sample/train.json", work / "sample/images")
    height, width = options.size
    settings = peer.write_dataset(annotations, images, work / "data", [(width, height)] * 2) | {
        "precision": "bf16" if options.bf16 else "fp32",
        "input.short_side": [min(options.size)],
        "input.test_short_side": min(options.size),
        "input.max_side": max(options.size),
        "input.flip": 0,
        "model.mask": {"convs": 4, "channels": 256},
        "solver.lr": 0.0001,  # so that the weights, and with them the work, barely change
        "solver.warmup": 0,
        "solver.decay_at": [],
    }
    if options.cascade:
        settings |= {"model.box.stage_ious": [0.5, 0.6, 0.7], "model.rpn.post_nms": 2000}
    first = settings | {"model.backbone.weights": options.backbone, "solver.iterations": 1}
    execute(peer.train_command(options.cairn, first, work / "start"))
    weights = work / "start/model.safetensors"
    return settings | {"model.weights": str(weights), "solver.iterations": options.warm_up + options.steps}


def compare(options: argparse.Namespace, work: Path) -> None:
    settings = prepare(options, work)
    ours, theirs = Measurements(), Measurements()
    for turn in range(1, options.rounds + 1):
        print(f"Round {turn} of {options.rounds}", file=sys.stderr)
        run = work / f"cairn-{turn}"
        ours.take([*peer.train_command(options.cairn, settings, run), f"--threads={THREADS}"], run, options.warm_up)
        run = work / f"detectron2-{turn}"
        theirs.take([sys.executable, __file__, "--worker", json.dumps(settings), str(run)], run, options.warm_up)

    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    model = "Cascade Mask R-CNN" if options.cascade else "Mask R-CNN"
    print(f"{model} R50-FPN, {options.size[0]}x{options.size[1]}, batch 2, {settings['precision']}")
    print(f"{'Real' if options.coco else 'Generated'} images; medians of {len(ours.seconds)} steps")
    print(f"{processor}, {THREADS} threads; PyTorch {torch.__version__}\n")
    print("| | Seconds a step | Range | Peak memory, GB | Foreground RoIs |\n|---|---|---|---|---|")
    print(ours.row("Cairn"))
    print(theirs.row("Detectron2, channels_last" + (", autocast" if options.bf16 else "")))
    speed, memory = median(theirs.seconds) / median(ours.seconds), theirs.peak_bytes / ours.peak_bytes
    print(f"| Detectron2 / Cairn | {speed:.2f} | | {memory:.2f} | |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    parser.add_argument("--cascade", action="store_true", help="Cascade Mask R-CNN")
    parser.add_argument("--bf16", action="store_true", help="Cairn's bf16 against PyTorch's autocast")
    parser.add_argument(
        "--coco", nargs=2, type=Path, metavar=("ANNOTATIONS", "IMAGES"), help="default: generated images"
    )
    parser.add_argument("--size", nargs=2, type=int, default=(800, 1216), metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--backbone", default="hf://timm/resnet50.a1_in1k", help="pretrained weights")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each program takes")
    parser.add_argument("--warm-up", type=int, default=2, help="untimed steps in each turn")
    parser.add_argument("--steps", type=int, default=3, help="timed steps in each turn")
    parser.add_argument("--cairn", default=str(Path(__file__).parents[2] / "build/cairn"), help="the program to time")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        train_detectron2(json.loads(options.worker[0]), Path(options.worker[1]))
        return
    if min(options.rounds, options.steps, options.warm_up, *options.size) < 1:
        parser.error("sizes and counts must be positive")
    with tempfile.TemporaryDirectory() as work:
        compare(options, Path(work))


if __name__ == "__main__":
    main()
