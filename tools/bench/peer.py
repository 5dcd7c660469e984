"""Sets Cairn and Detectron2 the same job. Used by the benchmark and by tests/peer."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from detectron2 import model_zoo
from detectron2.config import CfgNode
from detectron2.data import DatasetMapper, transforms
from detectron2.data.datasets import load_coco_json
from detectron2.modeling import build_model
from detectron2.solver import build_lr_scheduler, build_optimizer
from detectron2.utils.events import EventStorage
from PIL import Image
from safetensors.torch import load_file

import densepose_peer

# Cairn's dotted keys. Each program keeps its own default for a key that is left out.
Settings = dict[str, Any]

SAME_MEANING = {
    "input.short_side": "INPUT.MIN_SIZE_TRAIN",
    "input.test_short_side": "INPUT.MIN_SIZE_TEST",
    "input.max_side": "INPUT.MAX_SIZE_TRAIN INPUT.MAX_SIZE_TEST",
    "model.backbone.depth": "MODEL.RESNETS.DEPTH",
    "model.backbone.freeze": "MODEL.BACKBONE.FREEZE_AT",
    "model.fpn.channels": "MODEL.FPN.OUT_CHANNELS",
    "model.rpn.samples": "MODEL.RPN.BATCH_SIZE_PER_IMAGE",
    "model.rpn.pre_nms": "MODEL.RPN.PRE_NMS_TOPK_TRAIN",
    "model.rpn.test_pre_nms": "MODEL.RPN.PRE_NMS_TOPK_TEST",
    "model.rpn.post_nms": "MODEL.RPN.POST_NMS_TOPK_TRAIN",
    "model.rpn.test_post_nms": "MODEL.RPN.POST_NMS_TOPK_TEST",
    "model.box.samples": "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE",
    "model.box.smooth_l1": "MODEL.ROI_BOX_HEAD.SMOOTH_L1_BETA",
    "model.box.hidden": "MODEL.ROI_BOX_HEAD.FC_DIM",
    "model.detections.limit": "TEST.DETECTIONS_PER_IMAGE",
    "solver.batch": "SOLVER.IMS_PER_BATCH",
    "solver.iterations": "SOLVER.MAX_ITER",
    "solver.lr": "SOLVER.BASE_LR",
    "solver.weight_decay": "SOLVER.WEIGHT_DECAY",
    "solver.warmup": "SOLVER.WARMUP_ITERS",
    "solver.decay_at": "SOLVER.STEPS",
}


def dataset_settings(folder: Path) -> Settings:
    return {"data.train.annotations": str(folder / "annotations.json"), "data.train.images": str(folder)}


def write_dataset(
    annotations: Path, images: Path, out: Path, sizes: list[tuple[int, int]], skip: int = 0, suffix: str = "png"
) -> Settings:
    """Stretches one image of a COCO file to each (width, height), and saves it. All decoders read PNG alike.

    Takes images with 3 to 16 objects and no crowd, after the first `skip` of them. Coordinates are multiples of 1/64.
    Otherwise Detectron2 would round them to floats and Cairn to doubles, and that last bit decides which of the anchors
    that tie for an object become positive.
    """
    coco = json.loads(annotations.read_bytes())
    objects: dict[int, list[dict[str, Any]]] = {}
    for item in coco["annotations"]:
        objects.setdefault(item["image_id"], []).append(item)
    suitable = {key for key, items in objects.items() if 3 <= len(items) <= 16 and not any(i["iscrowd"] for i in items)}
    chosen = [image for image in coco["images"] if image["id"] in suitable][skip : skip + len(sizes)]

    out.mkdir(parents=True)
    for image, (width, height) in zip(chosen, sizes, strict=True):
        name = f"{image['id']}.{suffix}"
        Image.open(images / image["file_name"]).convert("RGB").resize((width, height)).save(out / name, quality=95)
        scale = width / image["width"], height / image["height"]
        image.update(file_name=name, width=width, height=height)
        for item in objects[image["id"]]:
            for coordinates in (item["bbox"], *item["segmentation"]):
                coordinates[:] = [round(value * scale[i % 2] * 64) / 64 for i, value in enumerate(coordinates)]
            if points := item.get("keypoints"):
                points[:] = [round(value * (*scale, 1)[i % 3]) for i, value in enumerate(points)]
            item["area"] *= scale[0] * scale[1]
    kept = [item for image in chosen for item in objects[image["id"]]]
    file = out / "annotations.json"
    file.write_text(json.dumps({"info": {}, "images": chosen, "annotations": kept, "categories": coco["categories"]}))
    return dataset_settings(out) | {"solver.batch": len(sizes)}


def write_config(settings: Settings, file: Path) -> Path:
    config: dict[str, Any] = {"device": "cpu"}
    for key, value in settings.items():
        *parents, leaf = key.split(".")
        section = config
        for parent in parents:
            section = section.setdefault(parent, {})
        section[leaf] = value
    file.write_text(json.dumps(config))
    return file


def train_command(cairn: Path, settings: Settings, run: Path) -> list[str]:
    """Writes a config beside `run`, and gives the command that trains it on the CPU."""
    return [str(cairn), "train", str(write_config(settings, run.with_suffix(".yaml"))), "--out", str(run)]


def read_log(run: Path, name: str = "metrics") -> list[dict[str, Any]]:
    return [json.loads(line) for line in (run / f"{name}.jsonl").read_text().splitlines()]


def detectron2_config(settings: Settings) -> CfgNode:
    """Detectron2's own 1x recipe, changed to take torchvision's kind of backbone, and as `settings` say."""
    cascade = len(settings.get("model.box.stage_ious", [0.5])) > 1
    recipe = "Misc/cascade_mask_rcnn" if cascade else "COCO-InstanceSegmentation/mask_rcnn"
    config = model_zoo.get_config(f"{recipe}_R_50_FPN_1x.yaml")
    if "model.densepose" in settings:
        densepose_peer.use_recipe(config)
    for key in settings.keys() & SAME_MEANING.keys():
        for name in SAME_MEANING[key].split():
            config.merge_from_list([name, settings[key]])

    model = config.MODEL
    model.DEVICE = "cpu"
    config.INPUT.FORMAT = "RGB"
    model.PIXEL_MEAN = [123.675, 116.28, 103.53]
    model.PIXEL_STD = [58.395, 57.12, 57.375]
    model.RESNETS.STRIDE_IN_1X1 = False
    if model.RESNETS.DEPTH < 50:
        model.RESNETS.RES2_OUT_CHANNELS = 64
    if settings.get("model.backbone.norm") == "group":
        model.RESNETS.NORM = "GN"
    if "model.rpn.anchor_sizes" in settings:
        model.ANCHOR_GENERATOR.SIZES = [[size] for size in settings["model.rpn.anchor_sizes"]]
    model.ROI_HEADS.NUM_CLASSES = len(
        settings.get("data.classes") or json.loads(Path(settings["data.train.annotations"]).read_bytes())["categories"]
    )
    model.MASK_ON = "model.mask" in settings
    if model.MASK_ON:
        model.ROI_MASK_HEAD.NUM_CONV = settings["model.mask"]["convs"]
        model.ROI_MASK_HEAD.CONV_DIM = settings["model.mask"]["channels"]
    if head := settings.get("model.keypoints"):
        model.KEYPOINT_ON = True
        model.ROI_KEYPOINT_HEAD.CONV_DIMS = (head["channels"],) * head["convs"]
        config.DATASETS.TRAIN = ("keypoints_coco_2017_train",)  # for its left and right
    if head := settings.get("model.densepose"):
        theirs = model.ROI_DENSEPOSE_HEAD
        theirs.NUM_STACKED_CONVS, theirs.CONV_HEAD_DIM = head["convs"], head["channels"]
        theirs.DECODER_CONV_DIMS = theirs.DECODER_NUM_CLASSES = model.FPN.OUT_CHANNELS
    return config


def load_model(config: CfgNode, weights: Path) -> Any:
    model = build_model(config)
    model.load_state_dict(load_file(weights), strict=True)
    return model


def load_batch(config: CfgNode, settings: Settings) -> list[dict[str, Any]]:
    """The whole training set, through Detectron2's reader and transforms."""
    annotations = settings["data.train.annotations"]
    augmentations = [
        transforms.ResizeShortestEdge(config.INPUT.MIN_SIZE_TRAIN, config.INPUT.MAX_SIZE_TRAIN, "choice"),
        transforms.RandomFlip(settings["input.flip"]),
    ]
    mapper = DatasetMapper(config, is_train=True, augmentations=augmentations)
    records = load_coco_json(annotations, settings["data.train.images"], annotations, densepose_peer.FIELDS)
    batch = [mapper(record) for record in records]
    if "model.densepose" in settings:
        for image, record in zip(batch, records, strict=True):
            densepose_peer.attach_charts(image["instances"], record["annotations"])
    return batch


def train_steps(model: Any, config: CfgNode, settings: Settings, batch: list[Any]) -> Iterator[dict[str, Any]]:
    """Trains on `batch` at every iteration, and yields each one's losses and foreground RoIs."""
    optimizer = build_optimizer(config, model)
    schedule = build_lr_scheduler(config, optimizer)
    parts = settings.get("solver.accumulate", 1)
    size = len(batch) // parts
    for _ in range(config.SOLVER.MAX_ITER):
        losses: dict[str, float] = {}
        foreground = 0
        optimizer.zero_grad()
        for start in range(0, len(batch), size):
            with EventStorage() as events, torch.autocast("cpu", enabled=settings["precision"] == "bf16"):
                part = model(batch[start : start + size])
            torch.autograd.backward(sum(part.values()) / parts)
            losses = {name: losses.get(name, 0) + loss.item() / parts for name, loss in part.items()}
            foreground += round(events.latest()["roi_head/num_fg_samples"][0] * size)
        optimizer.step()
        schedule.step()
        yield {"losses": losses, "foreground_rois": foreground}
