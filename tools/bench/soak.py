"""Measures how flat a long run stays, whether planted slowdowns are named, and how two ranks scale.

Usage: python3 tools/bench/soak.py [CAIRN [soak|slowdowns|scaling]]. It needs a machine that does nothing else.
"""

import json
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
CAIRN = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else ROOT / "build/cairn"
ITERATIONS = 5000
RESUMES = 3
WARM_UP = 250  # iterations of each process, in which it meets its shapes and writes its first checkpoint


def start(work: Path, run: str, iterations: int, *options: str) -> subprocess.Popen[str]:
    settings = {
        "data.root": work / "data",
        "data.val": "null",
        "input.short_side": "[64, 80, 96, 112, 128]",
        "solver.batch": 2,
        "solver.lr": 0.005,
        "solver.iterations": iterations,
        "checkpoint.every": 200,
    }
    command = [str(CAIRN), "train", str(ROOT / "configs/quickstart.yaml"), "--out", str(work / run)]
    command += [f"--set={key}={value}" for key, value in settings.items()]
    return subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True)


def lines(run: Path) -> list[str]:
    log = run / "metrics.jsonl"
    return log.read_text().splitlines() if log.exists() else []


def metrics(run: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in lines(run)]


def warnings(process: subprocess.Popen[str]) -> list[str]:
    """Waits for it. Unless it has finished or was told to stop, that ends this script."""
    log = process.communicate()[1]
    if process.returncode not in (0, 128 + signal.SIGTERM):
        sys.exit(f"a run failed:\n{log}")
    return re.findall(r"^warning: .*", log, re.MULTILINE)


def resident_mebibytes(supervisor: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "--ppid", str(supervisor)])) / 1024


def spread(values: list[float]) -> str:
    return f"{100 * max(abs(value / median(values) - 1) for value in values):.1f}%"


def soak(work: Path) -> None:
    """Takes the medians of both halves of each process's life after its warm-up."""
    halves: list[range] = []
    resident: dict[int, float] = {}
    alarms: list[str] = []
    for life in range(1, RESUMES + 2):
        first, last = len(lines(work / "soak")) + WARM_UP, life * ITERATIONS // (RESUMES + 1)
        halves += [range(first, (first + last) // 2), range((first + last) // 2, last)]
        process = start(work, "soak", ITERATIONS)
        while process.poll() is None and (done := len(lines(work / "soak"))) < last:
            if first <= done < ITERATIONS - 50:
                resident[done] = resident_mebibytes(process.pid)
            time.sleep(0.5)
        if life <= RESUMES:
            process.terminate()
        alarms += warnings(process)

    steps = metrics(work / "soak")
    sizes = {step["pixels"] for step in steps}
    usual = {size: median(step["seconds"]["total"] for step in steps if step["pixels"] == size) for size in sizes}
    pace = [median(steps[i]["seconds"]["total"] / usual[steps[i]["pixels"]] for i in half) for half in halves]
    memory = [median(size for at, size in resident.items() if at in half) for half in halves]
    print(f"{len(steps)} iterations of {len(sizes)} sizes, {RESUMES} resumes, {len(alarms)} warnings", *alarms)
    print(f"Resident memory: {median(memory):.0f} MiB, within {spread(memory)}")
    print(f"Time for an image size: within {spread(pace)}", flush=True)


def slowdowns(work: Path) -> None:
    """Twenty runs, of which every other has a planted slowdown. Any other warning is a wrong one."""
    nodes = ["roi_heads.box_head.1.fc1", "backbone.fpn_output2", "solver.sgd"]
    plants = [(node, f"operator {node} ", 1) for node in nodes]
    plants += [("data", "the wait for data", 1), (nodes[1], f"on rank 1, .*operator {nodes[1]} ", 2)]
    delays: list[int] = []
    wrong = 0
    for run in range(20):
        where, name, ranks = plants[run // 2 % len(plants)]
        planted, at = run % 2 == 1, 80 + 2 * run
        options = [f"--ranks={ranks}", f"--set=seed={run}"]
        options += [f"--inject=slow:{where}@{at},rank={ranks - 1}"] if planted else []
        said = warnings(start(work, f"slow{run}", at + 200, *options))
        right = [found for text in said if planted and (found := re.search(rf"iteration (\d+): .*{name}", text))]
        delays += [int(found[1]) - at for found in right[:1]]
        wrong += len(said) - len(right)
        print(*options, "->", said, flush=True)
        shutil.rmtree(work / f"slow{run}")
    print(f"{len(delays)} of 10 named, after {sorted(delays)} iterations; {wrong} wrong warnings")


def scaling(work: Path) -> None:
    """Each process has one thread and two images. All are of one size, so that the ranks have equal work."""
    coco = json.loads((work / "data/train.json").read_text())
    coco["images"] = [image for image in coco["images"] if image["width"] == image["height"]]
    kept = {image["id"] for image in coco["images"]}
    coco["annotations"] = [item for item in coco["annotations"] if item["image_id"] in kept]
    (work / "data/squares.json").write_text(json.dumps(coco))
    large = ["model.backbone.depth=50", "model.fpn.channels=256", "input.short_side=640", "input.max_side=640"]
    for name, steps, settings in ("small", 40, ["input.short_side=320", "input.max_side=320"]), ("large", 6, large):
        options = ["--threads=1", *(f"--set={text}" for text in ["data.train.annotations=squares.json", *settings])]
        runs = [f"{name}{index}" for index in range(2)]
        for process in [start(work, run, steps, *options) for run in runs]:
            warnings(process)
        warnings(start(work, name, steps, *options, "--ranks=2", "--set=solver.batch=4"))
        apart = median(step["seconds"]["total"] for run in runs for step in metrics(work / run)[1:])
        together = median(step["seconds"]["total"] for step in metrics(work / name)[1:])
        print(f"{name}: two ranks reach {apart / together:.0%} of two independent runs of {apart:.2f} s a step")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([CAIRN, "sample", Path(folder) / "data"], check=True, capture_output=True)
        for part in soak, slowdowns, scaling:
            if sys.argv[2:] in ([], [part.__name__]):
                part(Path(folder))
