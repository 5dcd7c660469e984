"""The table's rows. Each prepares its inputs and returns a contest, or the reason why it cannot run."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import yaml

import densepose_peer
import peer
from inputs import Inputs
from measure import THREADS, Contest, Finished, Turn, call, execute

CONFIGS = Path(__file__).parents[2] / "configs"
ALL_CORES = f"--threads={THREADS}"
PHOTO_SIZES = [(640, 480), (640, 427), (480, 640), (500, 375)]  # COCO's commonest

MASK: peer.Settings = {"model.mask": {"convs": 4, "channels": 256}}
POSE_HEAD = {"convs": 8, "channels": 512}
KEYPOINTS: peer.Settings = {"model.keypoints": POSE_HEAD, "model.rpn.post_nms": 1500, "model.box.smooth_l1": 0.5}
DENSEPOSE: peer.Settings = {"model.densepose": POSE_HEAD, "model.box.legacy_align": True, "input.flip": 0}
MODELS: dict[str, tuple[str, peer.Settings]] = {
    "mask": ("Mask R-CNN", MASK),
    "cascade": ("Cascade Mask R-CNN", MASK | {"model.box.stage_ious": [0.5, 0.6, 0.7], "model.rpn.post_nms": 2000}),
    "keypoints": ("Keypoint R-CNN", KEYPOINTS),
    "densepose": ("DensePose R-CNN", DENSEPOSE),
}


def common_settings(inputs: Inputs) -> peer.Settings:
    short, long = sorted(inputs.options.size)
    sizes = {"input.short_side": [short], "input.test_short_side": short, "input.max_side": long}
    # At this rate the weights, and with them the work, barely change.
    return sizes | {"solver.batch": 2, "solver.lr": 0.0001, "solver.warmup": 0, "solver.decay_at": []}


def step(model: str, precision: str, inputs: Inputs) -> Contest | str:
    """Cairn's time includes waiting for data. In bf16, Detectron2 runs under autocast."""
    if precision == "bf16" and "_bf16" not in Path("/proc/cpuinfo").read_text():
        return "this processor has no bf16 instructions"
    if model == "densepose" and not densepose_peer.is_available():
        return f"it needs {densepose_peer.VARIABLE}: see docs/heads.md"
    name, heads = MODELS[model]
    poses = heads in (KEYPOINTS, DENSEPOSE)
    height, width = inputs.options.size
    settings = inputs.weights(
        (inputs.figures if poses else inputs.images)([(width, height)] * 2) | common_settings(inputs) | heads
    )
    settings |= {"precision": precision, "input.flip": 0, "solver.iterations": 1 + inputs.options.steps}

    def turn(process: Finished, steps: list[dict[str, Any]]) -> Turn:
        note = f"{median(step['foreground_rois'] for step in steps[1:]):g} foreground RoIs"
        return Turn([step["seconds"]["total"] for step in steps[1:]], note, process.peak_bytes)

    def ours(folder: Path) -> Turn:
        process = execute(*peer.train_command(inputs.cairn, settings, folder / "run"), ALL_CORES)
        return turn(process, peer.read_log(folder / "run"))

    def theirs(_: Path) -> Turn:
        process = call("peer_jobs", "time_steps", settings)
        return turn(process, process.result)

    title = f"Training step, {name} R50-FPN, 2 x {height}x{width}, {precision}" + ", generated figures" * poses
    target = "2.5x" if precision == "fp32" and not poses else "2x"
    return Contest(title, {"Cairn": ours, "Detectron2": theirs}, {"Detectron2": target}, memory_target="0.75")


def flatten(section: dict[str, Any], prefix: str = "") -> peer.Settings:
    settings: peer.Settings = {}
    for key, value in section.items():
        settings |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return settings


def recipe(inputs: Inputs) -> Contest | str:
    """Each program reads, trains, saves and, at the end only, evaluates."""
    if not inputs.options.bccd:
        return "it needs --bccd"
    settings = flatten(yaml.safe_load((CONFIGS / "small.yaml").read_text()))
    iterations = inputs.scaled(settings["solver.iterations"])
    settings |= {
        "data.root": str(inputs.options.bccd.resolve()),
        "data.classes": ["Platelets", "RBC", "WBC"],
        "input.short_side": [settings["input.short_side"]],
        "solver.iterations": iterations,
        "solver.warmup": inputs.scaled(settings["solver.warmup"]),
        "solver.decay_at": [inputs.scaled(at) for at in settings["solver.decay_at"]],
        "validate.every": iterations,
    }

    def ours(folder: Path) -> Turn:
        process = execute(*peer.train_command(inputs.cairn, settings, folder / "run"), ALL_CORES)
        return Turn([process.seconds], f"AP {json.loads((folder / 'run/eval.json').read_text())['box']['AP']:.3f}")

    def theirs(folder: Path) -> Turn:
        process = call("peer_jobs", "train_recipe", settings, folder)
        return Turn([process.seconds], f"AP {process.result:.3f}")

    title = f"The small recipe on BCCD, {iterations} iterations, whole process"
    return Contest(title, {"Cairn": ours, "Detectron2": theirs}, {"Detectron2": "2.5x"})


def predict(inputs: Inputs) -> Contest:
    """Both write boxes and masks as JSON. With few classes, a new model's scores all pass, and the limit decides."""
    model = inputs.images(PHOTO_SIZES, real=False) | common_settings(inputs) | MASK | {"model.detections.limit": 20}
    settings = inputs.weights(model)
    sizes = [PHOTO_SIZES[i % len(PHOTO_SIZES)] for i in range(inputs.scaled(16))]
    images = Path(inputs.images(sizes)["data.train.images"])

    def turn(process: Finished, folder: Path) -> Turn:
        return Turn([process.seconds], f"{len(json.loads((folder / 'detections.json').read_text()))} detections")

    def ours(folder: Path) -> Turn:
        options = "--out", str(folder), "--no-draw", "--min-score=0.05", ALL_CORES
        return turn(execute(inputs.cairn, "predict", settings["model.weights"], images, *options), folder)

    def theirs(folder: Path) -> Turn:
        files = sorted(images.glob("*.jpg"))
        return turn(call("peer_jobs", "predict", settings, files, folder / "detections.json"), folder)

    title = f"`cairn predict`, Mask R-CNN R50-FPN, {len(sizes)} images, whole process"
    return Contest(title, {"Cairn": ours, "Detectron2": theirs}, {"Detectron2": "2x"})


def score(masks: bool, inputs: Inputs) -> Contest:
    images = inputs.scaled(5000)
    files = inputs.annotations(images, detections=True)
    truth, results = files / "truth.json", files / ("masks.json" if masks else "boxes.json")
    kinds = {"box": "bbox", "mask": "segm"} if masks else {"box": "bbox"}

    def turn(seconds: float, precisions: list[float]) -> Turn:
        return Turn([seconds], "AP " + ", ".join(f"{value:.4f}" for value in precisions))

    def ours(_: Path) -> Turn:
        process = execute(inputs.cairn, "score", truth, results, "--json", ALL_CORES)
        return turn(process.seconds, [process.result[kind]["AP"] for kind in kinds])

    def theirs(library: str, _: Path) -> Turn:
        result = call("scorers", "score", library, truth, results, list(kinds.values())).result
        return turn(result["seconds"], result["AP"])

    targets = {"pycocotools": "20x", "hotcoco": "1x"}
    title = f"`cairn score`, {images:,} images x 100 detections, {' and '.join(kinds)}"
    return Contest(title, {"Cairn": ours} | {library: partial(theirs, library) for library in targets}, targets)


def annotations(inputs: Inputs) -> Contest:
    """Cairn's time is that of a whole process that scores no detections. Detectron2's is that of its reader alone."""
    images = inputs.scaled(118_000)
    truth = inputs.annotations(images, detections=False) / "truth.json"

    def ours(folder: Path) -> Turn:
        (folder / "none.json").write_text("[]")
        process = execute(inputs.cairn, "score", truth, folder / "none.json", ALL_CORES)
        return Turn([process.seconds], peak_bytes=process.peak_bytes)

    def theirs(_: Path) -> Turn:
        process = call("peer_jobs", "time_annotations", truth)
        return Turn([process.result], peak_bytes=process.peak_bytes)

    title = f"Loading the annotations of {images:,} images, {truth.stat().st_size / 1e6:.0f} MB"
    return Contest(title, {"Cairn": ours, "Detectron2": theirs}, {"Detectron2": "10x"}, memory_target="under 1 GB")


def loader(inputs: Inputs) -> Contest:
    """`cairn bench` times a model too, so that is a small one."""
    settings = inputs.images(PHOTO_SIZES * 4) | common_settings(inputs) | MASK
    settings |= {"model.backbone.depth": 18, "model.backbone.norm": "group", "model.backbone.freeze": 0}
    settings |= {"model.fpn.channels": 16, "solver.batch": 1}

    def turn(seconds: float) -> Turn:
        return Turn([seconds], f"{1 / seconds:.0f} images/s")

    def ours(folder: Path) -> Turn:
        config = peer.write_config(settings, folder / "config.yaml")
        return turn(1 / execute(inputs.cairn, "bench", config, "--json").result["loader"]["images_per_second"])

    def theirs(_: Path) -> Turn:
        return turn(call("peer_jobs", "time_loader", settings).result)

    title = f"The loader on one core, an image resized to {min(inputs.options.size)}"
    return Contest(title, {"Cairn": ours, "Detectron2": theirs}, {"Detectron2": "3x"})


def start(inputs: Inputs) -> Contest:
    changes = f"data.root={inputs.sample()}", "data.val=[]", "device=cpu", "solver.iterations=1", "solver.warmup=0"
    command = [str(inputs.cairn), "train", str(CONFIGS / "quickstart.yaml"), *(f"--set={text}" for text in changes)]

    def ours(folder: Path) -> Turn:
        began = time.perf_counter()
        with subprocess.Popen(
            [*command, f"--out={folder}/run"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as child:
            seconds = [time.perf_counter() - began for line in child.stderr or () if "iteration 1/" in line]
        if child.returncode != 0:
            sys.exit(f"{' '.join(command)} failed")
        return Turn(seconds)

    return Contest("From the command to the end of the quickstart's first step", {"Cairn": ours}, {"Cairn": "2 s"})


ROWS: dict[str, Callable[[Inputs], Contest | str]] = {
    **{model: partial(step, model, "fp32") for model in MODELS},
    **{f"{model}-bf16": partial(step, model, "bf16") for model in MODELS},
    "predict": predict,
    "score-box": partial(score, False),
    "score-mask": partial(score, True),
    "annotations": annotations,
    "loader": loader,
    "start": start,
    "recipe": recipe,
}
USUAL_ROWS = [name for name in ROWS if not name.startswith(("keypoints", "densepose"))]
