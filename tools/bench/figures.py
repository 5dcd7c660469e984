"""Stick figures whose keypoints, parts and (u, v) are known at every pixel, in DensePose-COCO's format.

python tools/bench/figures.py FOLDER writes a training and a validation set.
"""

import colorsys
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as rle

JOINTS = "eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"
NAMES = ["nose"] + [f"{side}_{joint}" for joint in JOINTS for side in ("left", "right")]
BONES = ("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle")
LIMBS = [(f"{side}_{a}", f"{side}_{b}") for side in ("left", "right") for a, b in BONES]
POINTS = 100


def pose(draw: Any) -> dict[str, complex]:
    """About one unit wide and tall, around 0. The figure faces the viewer."""
    joints = {"nose": -0.35j}
    for side, out in ("left", 1), ("right", -1):
        for joint, at in (
            ("eye", 0.03 - 0.39j),
            ("ear", 0.07 - 0.36j),
            ("shoulder", 0.11 - 0.22j),
            ("hip", 0.07 + 0.08j),
        ):
            joints[f"{side}_{joint}"] = complex(out * at.real, at.imag)
        for (start, end), (least, most) in zip(BONES, [(0.4, 1.8), (0.2, 2.4), (0.1, 0.6), (0, 0.5)], strict=True):
            joints[f"{side}_{end}"] = joints[f"{side}_{start}"] + 0.17j * np.exp(-1j * out * draw.uniform(least, most))
    return joints


def chart(joints: dict[str, complex], places: Any) -> tuple[Any, Any, Any]:
    """The part, u and v at each place. Each part is a rectangle, with u along it and v across."""
    pieces = [(-0.26j, 0.1j, 0.2), (-0.44j, -0.27j, 0.17)] + [(joints[a], joints[b], 0.08) for a, b in LIMBS]
    part, u, v = np.zeros((3, *places.shape))
    for number, (start, end, width) in enumerate(pieces, 1):
        local = (places - start) / (end - start)
        across = local.imag * abs(end - start) / width + 0.5
        inside = (abs(local.real - 0.5) <= 0.5) & (abs(across - 0.5) <= 0.5)
        part[inside], u[inside], v[inside] = 2 * number, local.real[inside], across[inside]
    return part, u, v


def add_figure(pixels: Any, centre: complex, size: float, draw: Any) -> dict[str, Any]:
    """Paints a figure, and returns its annotation."""
    joints = pose(draw)
    unit = size * np.exp(1j * draw.uniform(-0.2, 0.2))
    rows, columns = np.indices(pixels.shape[:2]) + 0.5
    part, u, v = chart(joints, (columns + 1j * rows - centre) / unit)
    body = part > 0
    hues = np.array([colorsys.hsv_to_rgb(number / 20, 1, 1) for number in range(21)])[part.astype(int)]
    pixels[body] = (hues * (70 + 110 * u[..., None]) + 75 * v[..., None])[body]

    ys, xs = body.nonzero()
    x, y, width, height = int(xs.min()), int(ys.min()), int(np.ptp(xs)) + 1, int(np.ptp(ys)) + 1
    rows, columns = np.indices((256, 256)) + 0.5
    part, u, v = chart(joints, (x + columns * width / 256 + 1j * (y + rows * height / 256) - centre) / unit)
    mask = rle.encode(np.asfortranarray(part > 0, dtype=np.uint8))
    chosen = tuple(draw.permutation(np.argwhere(part > 0))[: draw.integers(POINTS // 2, 3 * POINTS // 2)].T)
    fields = {"dp_x": columns, "dp_y": rows, "dp_I": part, "dp_U": u, "dp_V": v}
    places = [centre + unit * joints[name] for name in NAMES]
    return {key: values[chosen].tolist() for key, values in fields.items()} | {
        "dp_masks": [mask | {"counts": mask["counts"].decode()}] + [[]] * 13,
        "keypoints": [value for place in places for value in (int(place.real), int(place.imag), 2)],
        "num_keypoints": len(NAMES),
        "bbox": [x, y, width, height],
        "segmentation": [[x, y, x + width, y, x + width, y + height, x, y + height]],
        "area": width * height // 2,
        "category_id": 1,
        "iscrowd": 0,
    }


def write_figures(folder: Path, images: int, height: int, seed: int = 0) -> tuple[Path, Path]:
    """Three figures an image, of which some lack DensePose's fields. Returns the annotations and the folder."""
    draw = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    skeleton = [[NAMES.index(name) + 1 for name in limb] for limb in LIMBS]
    category = {"id": 1, "name": "person", "keypoints": NAMES, "skeleton": skeleton}
    coco: dict[str, Any] = {"info": {}, "categories": [category], "images": [], "annotations": []}
    for image in range(images):
        pixels = draw.uniform(10, 50, (height, 3 * height // 2, 3))
        for place in range(3):
            centre = height * complex(0.27 + 0.48 * place, draw.uniform(0.35, 0.65))
            item = add_figure(pixels, centre, height * draw.uniform(0.45, 0.6), draw)
            if (image + place) % 5 == 0:
                item = {key: value for key, value in item.items() if not key.startswith("dp_")}
            coco["annotations"].append(item | {"id": 3 * image + place + 1, "image_id": image})
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{image}.png")
        coco["images"].append({"id": image, "file_name": f"{image}.png", "width": pixels.shape[1], "height": height})
    (folder / "annotations.json").write_text(json.dumps(coco))
    return folder / "annotations.json", folder


if __name__ == "__main__":
    write_figures(Path(sys.argv[1]) / "train", 48, 128)
    write_figures(Path(sys.argv[1]) / "val", 12, 128, seed=1)
