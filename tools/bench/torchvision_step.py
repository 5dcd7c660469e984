"""Prints the images per second at which torchvision trains Mask R-CNN R50-FPN, for tools/gpu-check.

Every step is on all the images that tools/bench/noise wrote, which are on the device beforehand. The samplers, the
frozen layers and the image size are those of configs/coco/mask_r50.yaml. Each object costs torchvision a whole mask,
so the copies that make the foreground RoIs are given to it as proposals only.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import median
from typing import Any

import torch
from PIL import Image, ImageDraw
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.transforms.functional import pil_to_tensor, to_tensor

DEVICE = "cuda"
OBJECTS = 7  # of an image, before their copies
STEPS = 20  # the first half are not timed


def load_example(coco: dict[str, Any], image: dict[str, Any], folder: Path) -> tuple[Any, dict[str, Any]]:
    objects = [item for item in coco["annotations"] if item["image_id"] == image["id"]]
    boxes = torch.tensor([item["bbox"] for item in objects], dtype=torch.float32)
    boxes[:, 2:] += boxes[:, :2]
    del objects[OBJECTS:]
    masks = [Image.new("L", (image["width"], image["height"])) for _ in objects]
    for item, mask in zip(objects, masks, strict=True):
        for polygon in item["segmentation"]:
            ImageDraw.Draw(mask).polygon(polygon, fill=1)
    return to_tensor(Image.open(folder / image["file_name"])), {
        "boxes": boxes[:OBJECTS],
        "proposals": boxes,
        "labels": torch.tensor([item["category_id"] for item in objects]),
        "masks": torch.cat([pil_to_tensor(mask) for mask in masks]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path, help="with the images beside it")
    options = parser.parse_args()

    coco = json.loads(options.annotations.read_bytes())
    examples = [load_example(coco, image, options.annotations.parent) for image in coco["images"]]
    images = [image.to(DEVICE) for image, _ in examples]
    targets = [{key: value.to(DEVICE) for key, value in target.items()} for _, target in examples]

    backbone = resnet_fpn_backbone(backbone_name="resnet50", weights=None, trainable_layers=3)
    for name, scale in backbone.named_buffers():
        if name.endswith("bn3.weight"):
            scale.fill_(0.1)  # or random weights give proposals that are not finite
    model = MaskRCNN(backbone, len(coco["categories"]) + 1, rpn_post_nms_top_n_train=1000)
    model.roi_heads.add_gt_proposals = lambda found, _: [
        torch.cat((boxes, target["proposals"])) for boxes, target in zip(found, targets, strict=True)
    ]
    model.to(DEVICE, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], 1e-9, 0.9, weight_decay=1e-4)
    torch.backends.cudnn.benchmark = True

    seconds = []
    for _ in range(STEPS):
        start = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast(DEVICE, torch.bfloat16):
            loss = torch.stack(list(model(images, targets).values())).sum()
        loss.backward()
        optimizer.step()
        loss.item()  # waits for the device
        seconds.append(time.perf_counter() - start)
    print(f"{len(images) / median(seconds[STEPS // 2 :]):.2f} images/s")


if __name__ == "__main__":
    main()
