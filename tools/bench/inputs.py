"""The files that the rows need. Each is made once, and kept in the work folder."""

import argparse
import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import peer
from figures import write_figures
from generated import Scenes
from measure import execute


class Inputs:
    def __init__(self, options: argparse.Namespace, work: Path) -> None:
        self.options = options
        self.cairn: Path = options.cairn.resolve()
        self.work = work.resolve()

    def scaled(self, count: int) -> int:
        return max(2, round(count * float(self.options.scale)))

    def sample(self) -> Path:
        return self.kept("sample", [], lambda folder: execute(self.cairn, "sample", folder))

    def images(self, sizes: list[tuple[int, int]], real: bool = True) -> peer.Settings:
        """A training set of JPEG files, one of each (width, height)."""
        source = (real and self.options.coco) or (self.sample() / "train.json", self.sample() / "images")

        def write(folder: Path) -> None:
            peer.write_dataset(source[0], source[1], folder, sizes, suffix="jpg")

        return peer.dataset_settings(self.kept("images", [source, sizes], write))

    def figures(self, sizes: list[tuple[int, int]]) -> peer.Settings:
        """The same of generated figures, with keypoints and DensePose's points."""

        def write(folder: Path) -> None:
            peer.write_dataset(*write_figures(folder / "drawn", len(sizes), 480), folder / "set", sizes, suffix="jpg")

        return peer.dataset_settings(self.kept("figures", [sizes], write) / "set")

    def weights(self, settings: peer.Settings) -> peer.Settings:
        """Adds the model that both programs start from: a pretrained backbone, and new heads."""
        first = settings | {"model.backbone.weights": self.options.backbone, "solver.iterations": 1}
        first |= {"input.short_side": [128], "precision": "fp32"}

        def train(folder: Path) -> None:
            execute(*peer.train_command(self.cairn, first, folder))
            shutil.rmtree(folder / "checkpoints", ignore_errors=True)

        return settings | {"model.weights": str(self.kept("model", [first], train) / "model.safetensors")}

    def annotations(self, images: int, detections: bool) -> Path:
        """A folder with truth.json and, if asked, boxes.json and masks.json."""

        def write(folder: Path) -> None:
            folder.mkdir()
            scenes = Scenes(images)
            scenes.write_truth(folder / "truth.json")
            for name in ("boxes", "masks") if detections else ():
                scenes.write_detections(folder / f"{name}.json", masks=name == "masks")

        return self.kept("annotations", [images, detections], write)

    def kept(self, name: str, recipe: list[Any], make: Callable[[Path], object]) -> Path:
        folder = self.work / f"{name}-{hashlib.sha256(json.dumps(recipe, default=str).encode()).hexdigest()[:8]}"
        done = folder.with_suffix(".done")
        if not done.exists():
            self.work.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            done.touch()
        return folder
