"""Annotations and detections with COCO's proportions: 80 classes, 7.3 objects an image and 28 points an outline."""

import json
import math
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pycocotools import mask as rle

WIDTH, HEIGHT = 640, 480
CLASSES = range(1, 81)
CLASS_WEIGHTS = [30] + [1] * 79
SHAPES = 2000


@dataclass
class Shape:
    """The JSON fields of an object, and of some detections near it."""

    truth: str
    boxes: list[str]
    masks: list[str]


def make_shape(draw: random.Random) -> Shape:
    side = math.exp(draw.uniform(math.log(10), math.log(400)))
    x, y = draw.uniform(side / 2, WIDTH - side / 2), draw.uniform(side / 2, HEIGHT - side / 2)
    radii = [draw.uniform(0.38, 0.5) * side for _ in range(draw.randint(8, 48))]

    def outline(shift: float) -> list[float]:
        angles = [2 * math.pi * i / len(radii) for i in range(len(radii))]
        points = [(x + shift + r * math.cos(a), y + r * math.sin(a)) for r, a in zip(radii, angles, strict=True)]
        return [round(value, 2) for point in points for value in point]

    outlines = [outline(0)] + [outline(side * draw.uniform(-0.2, 0.2)) for _ in range(3)]
    masks = rle.frPyObjects(outlines, HEIGHT, WIDTH)
    boxes = [f'"bbox": {[round(v + draw.random(), 2) for v in rle.toBbox(mask).tolist()]}' for mask in masks]
    encoded = [json.dumps(mask | {"counts": mask["counts"].decode()}) for mask in masks]
    truth = f'"segmentation": [{outlines[0]}], "area": {rle.area(masks[0])}, "iscrowd": 0, {boxes[0]}'
    return Shape(truth, boxes[1:], [f'{boxes[i]}, "segmentation": {encoded[i]}' for i in (1, 2, 3)])


class Scenes:
    def __init__(self, images: int) -> None:
        draw = random.Random(0)
        self.shapes = [make_shape(draw) for _ in range(SHAPES)]
        self.objects = []  # each image's (class, shape)
        for _ in range(images):
            count = 1 + int(draw.expovariate(1 / 6.8))
            classes = draw.choices(draw.choices(CLASSES, CLASS_WEIGHTS, k=4), k=count)
            self.objects.append(list(zip(classes, draw.choices(self.shapes, k=count), strict=True)))

    def write_truth(self, path: Path) -> None:
        size = {"width": WIDTH, "height": HEIGHT}
        images = [{"id": i, "file_name": f"{i:012}.jpg"} | size for i in range(len(self.objects))]
        categories = [{"id": label, "name": f"class {label}"} for label in CLASSES]
        objects = [(image, *item) for image, items in enumerate(self.objects) for item in items]
        random.Random(2).shuffle(objects)  # COCO's are not in the order of their images
        annotations = (
            f'{{{shape.truth}, "image_id": {image}, "category_id": {label}, "id": {number}}}'
            for number, (image, label, shape) in enumerate(objects, start=1)
        )
        head = json.dumps({"info": {}, "images": images, "categories": categories})
        write_list(path, head[:-1] + ', "annotations": ', annotations, "}")

    def write_detections(self, path: Path, masks: bool) -> None:
        write_list(path, "", self.detections(masks), "")

    def detections(self, masks: bool) -> Iterator[str]:
        """100 an image: three near each object, and weaker ones elsewhere."""
        draw = random.Random(1)
        for image, objects in enumerate(self.objects):
            near = (objects * 3)[:100]
            classes = [label for label, _ in objects] + draw.choices(CLASSES, k=8)
            strays = [(draw.choice(classes), draw.choice(self.shapes)) for _ in range(100 - len(near))]
            for rank, (label, shape) in enumerate(near + strays):
                score = draw.random() * (1 if rank < len(near) else 0.5)
                fields = draw.choice(shape.masks if masks else shape.boxes)
                yield f'{{"image_id": {image}, "category_id": {label}, {fields}, "score": {score}}}'


def write_list(path: Path, before: str, items: Iterable[str], after: str) -> None:
    with path.open("w") as file:
        file.write(before + "[")
        file.writelines(", " + item if i else item for i, item in enumerate(items))
        file.write("]" + after)
