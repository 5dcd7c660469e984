#!/usr/bin/env python3
"""Turns a Detectron2 R-CNN with a ResNet-FPN (.pkl or .pth) into a Cairn model file, without running code from it.

Needs numpy, PyYAML and safetensors, and neither PyTorch nor Detectron2.
"""

import argparse
import ast
import io
import json
import pickle
import re
import sys
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from safetensors.numpy import save

Tensors = dict[str, Any]
Settings = dict[str, Any]  # by dotted key
Category = dict[str, Any]  # as in a COCO file

COCO_CLASSES = """person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant,
stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, backpack, umbrella,
handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard,
surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange, broccoli,
carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, dining table, toilet, tv, laptop, mouse, remote,
keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase, scissors, teddy bear, hair drier,
toothbrush"""
COCO_PAIRED_KEYPOINTS = "eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"
# As a category of a COCO file has them.
COCO_PERSON: Category = {
    "keypoints": ["nose", *(f"{side}_{part}" for part in COCO_PAIRED_KEYPOINTS for side in ("left", "right"))],
    "skeleton": [[1, 2], [1, 3], [2, 3], [6, 7], [6, 12], [7, 13], [12, 13]]
    + [[upper, upper + 2] for upper in (*range(2, 10), *range(12, 16))],
}

# What tensors do not tell, with the values of the model zoo's FPN recipes.
ZOO: Settings = {
    "INPUT.FORMAT": "BGR",
    "INPUT.MIN_SIZE_TEST": 800,
    "INPUT.MAX_SIZE_TEST": 1333,
    "MODEL.PIXEL_MEAN": [103.53, 116.28, 123.675],
    "MODEL.PIXEL_STD": [1.0, 1.0, 1.0],
    "MODEL.RESNETS.NORM": "FrozenBN",
    "MODEL.RESNETS.STRIDE_IN_1X1": True,
    "MODEL.ANCHOR_GENERATOR.SIZES": [[32], [64], [128], [256], [512]],
    "MODEL.ANCHOR_GENERATOR.ASPECT_RATIOS": [[0.5, 1.0, 2.0]],
    "MODEL.RPN.PRE_NMS_TOPK_TEST": 1000,
    "MODEL.RPN.POST_NMS_TOPK_TEST": 1000,
    "MODEL.ROI_HEADS.NMS_THRESH_TEST": 0.5,
    "MODEL.ROI_BOX_CASCADE_HEAD.IOUS": [0.5, 0.6, 0.7],
    "MODEL.ROI_BOX_HEAD.POOLER_TYPE": "ROIAlignV2",
    "MODEL.ROI_BOX_HEAD.POOLER_SAMPLING_RATIO": 0,
    "TEST.DETECTIONS_PER_IMAGE": 100,
}
# DensePose's recipes pool boxes as the first Detectron did.
LEGACY_ALIGN: Settings = {"MODEL.ROI_BOX_HEAD.POOLER_TYPE": "ROIAlign", "MODEL.ROI_BOX_HEAD.POOLER_SAMPLING_RATIO": 2}
# With other values of these, the tensors would fit Cairn's model and yet compute something else.
FIXED: Settings = {
    "MODEL.ANCHOR_GENERATOR.OFFSET": 0.0,
    "MODEL.FPN.FUSE_TYPE": "sum",
    "MODEL.PROPOSAL_GENERATOR.MIN_SIZE": 0,
    "MODEL.RESNETS.RES5_DILATION": 1,
    "MODEL.RPN.BBOX_REG_WEIGHTS": [1.0, 1.0, 1.0, 1.0],
    "MODEL.RPN.IN_FEATURES": ["p2", "p3", "p4", "p5", "p6"],
    "MODEL.RPN.NMS_THRESH": 0.7,
    "MODEL.ROI_HEADS.IN_FEATURES": ["p2", "p3", "p4", "p5"],
    "MODEL.ROI_BOX_HEAD.BBOX_REG_WEIGHTS": [10.0, 10.0, 5.0, 5.0],
    "MODEL.ROI_BOX_HEAD.POOLER_RESOLUTION": 7,
    "MODEL.ROI_BOX_HEAD.USE_SIGMOID_CE": False,
    "MODEL.ROI_BOX_CASCADE_HEAD.BBOX_REG_WEIGHTS": [[10, 10, 5, 5], [20, 20, 10, 10], [30, 30, 15, 15]],
}
POOLER_KEYS = "POOLER_RESOLUTION", "POOLER_SAMPLING_RATIO", "POOLER_TYPE"
# Some versions of Detectron2 save these with the weights, and loading them overrides the config.
SAVED_SETTINGS = {"pixel_mean": "MODEL.PIXEL_MEAN", "pixel_std": "MODEL.PIXEL_STD"}
NOT_WEIGHTS = re.compile(r".*\.cell_anchors\.\d+|.*\.num_batches_tracked")
KNOWN_LAYERS = re.compile(
    r"""backbone\.bottom_up\.(stem\.conv1|res[2-5]\.\d+\.(conv[123]|shortcut))(\.norm)?
    | backbone\.fpn_(lateral|output)[2-5]
    | proposal_generator\.rpn_head\.(conv|objectness_logits|anchor_deltas)
    | roi_heads\.(box_head(\.[012])?\.fc[12] | box_predictor(\.[012])?\.(cls_score|bbox_pred))
    | roi_heads\.mask_head\.(mask_fcn\d+|deconv|predictor)
    | roi_heads\.keypoint_head\.(conv_fcn\d+|score_lowres)
    | roi_heads\.(decoder\.(p[2-5]\.[024]|predictor) | densepose_head\.body_conv_fcn\d+)
    | roi_heads\.densepose_predictor\.(ann_index|index_uv|u|v)_lowres""",
    re.VERBOSE,
)
STORAGES = {"Float": "f4", "Half": "f2", "Double": "f8", "Long": "i8", "Int": "i4", "Byte": "u1", "Bool": "b1"}


class Head(NamedTuple):
    section: str  # of Detectron2's config
    pooler: tuple[int, int, str]  # the values of POOLER_KEYS that Cairn has
    convs: str  # the start of their names
    last: str  # a transposed convolution that follows them


HEADS = {
    "mask": Head("ROI_MASK_HEAD", (14, 0, "ROIAlignV2"), "mask_head.mask_fcn", "mask_head.deconv"),
    "keypoints": Head(
        "ROI_KEYPOINT_HEAD", (14, 0, "ROIAlignV2"), "keypoint_head.conv_fcn", "keypoint_head.score_lowres"
    ),
    "densepose": Head(
        "ROI_DENSEPOSE_HEAD", (28, 2, "ROIAlign"), "densepose_head.body_conv_fcn", "densepose_predictor.u_lowres"
    ),
}


class Refusal(Exception):
    """A mistake in the input, which the user can mend."""


class Inert:
    """Stands in for a NumPy array, dtype or scalar, and only keeps what the file says about it."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def to_array(value: Any) -> Any:
    if not isinstance(value, Inert):
        return value
    if hasattr(value, "state"):
        _, shape, dtype, is_fortran, data = value.state
        order = "F" if is_fortran else "C"
    else:  # pickle's protocol 5
        data, dtype, shape, order = value.arguments
    data = data.encode("latin1") if isinstance(data, str) else data
    return np.frombuffer(data, dtype.state[1] + dtype.arguments[0]).reshape(shape, order=order)


def view_storage(storage: Any, offset: int, shape: Any, strides: Any, *_: Any) -> Any:
    size = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, offset * size, [stride * size for stride in strides])


class DataUnpickler(pickle.Unpickler):
    """Builds containers and arrays. Nothing that the file names is ever imported."""

    def __init__(self, data: bytes, archive: zipfile.Path | None = None) -> None:
        super().__init__(io.BytesIO(data), encoding="latin1")
        self.archive = archive

    def find_class(self, module: str, name: str) -> Any:
        whole = f"{module}.{name}"
        if re.fullmatch(
            r"numpy\.(ndarray|dtype|_?core\.(multiarray\.(_reconstruct|scalar)|numeric\._frombuffer))", whole
        ):
            return Inert
        known = {
            "collections.OrderedDict": OrderedDict,
            "_codecs.encode": lambda text, _: text.encode("latin1"),
            "torch._utils._rebuild_tensor_v2": view_storage,
        } | {f"torch.{kind}Storage": code for kind, code in STORAGES.items()}
        if whole not in known:
            raise Refusal(f"it would run {whole!r}, and a file of weights needs no code")
        return known[whole]

    def persistent_load(self, pid: Any) -> Any:
        if self.archive is None:
            raise Refusal("it refers to data outside itself")
        _, code, key, *_ = pid
        return np.frombuffer((self.archive / "data" / key).read_bytes(), code)


def read_tensors(path: Path) -> Tensors:
    with path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
    if is_archive:
        with zipfile.ZipFile(path) as archive:
            folder = next(zipfile.Path(archive).iterdir())
            content = DataUnpickler((folder / "data.pkl").read_bytes(), folder).load()
    else:
        content = DataUnpickler(path.read_bytes()).load()
    if not isinstance(content, dict):
        raise Refusal("it holds no weights that can be read; one from before PyTorch 1.6 must be saved again")
    named = {name.removeprefix("module."): value for name, value in content.get("model", content).items()}
    if "backbone.fpn_output2.weight" not in named:
        raise Refusal("it is not a Detectron2 detector with a ResNet and an FPN")
    tensors = {name: value for name, value in named.items() if not NOT_WEIGHTS.fullmatch(name)}
    layers = [name for name in tensors if name not in SAVED_SETTINGS]
    if unknown := [name for name in layers if not KNOWN_LAYERS.fullmatch(name.rpartition(".")[0])]:
        raise Refusal(f"Cairn's models have no {unknown[0]}")
    return {name: np.ascontiguousarray(to_array(value), np.float32) for name, value in tensors.items()}


def pop_saved_settings(tensors: Tensors) -> Settings:
    # str gives the shortest decimal that reads back as the same 32 bits.
    return {
        key: [float(str(value)) for value in tensors.pop(name).flat]
        for name, key in SAVED_SETTINGS.items()
        if name in tensors
    }


def as_lists(value: Any) -> Any:
    """Detectron2's configs write tuples as text."""
    if isinstance(value, str) and value.startswith("("):
        value = ast.literal_eval(value)
    return [as_lists(item) for item in value] if isinstance(value, list | tuple) else value


def flatten(section: dict[str, Any], prefix: str = "") -> Settings:
    settings: Settings = {}
    for key, value in section.items():
        settings |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: as_lists(value)}
    return settings


def read_settings(path: Path) -> Settings:
    settings = flatten(yaml.safe_load(path.read_bytes()))
    if "_BASE_" in settings:
        settings = read_settings(path.parent / Path(settings["_BASE_"]).expanduser()) | settings
    return settings


def heads_of(tensors: Tensors) -> dict[str, Head]:
    return {name: head for name, head in HEADS.items() if f"roi_heads.{head.last}.weight" in tensors}


def is_legacy_aligned(settings: Settings) -> bool:
    return LEGACY_ALIGN.items() <= settings.items()


def check_settings(settings: Settings, heads: dict[str, Head]) -> None:
    fixed = FIXED | (LEGACY_ALIGN if is_legacy_aligned(settings) else {key: ZOO[key] for key in LEGACY_ALIGN})
    for head in heads.values():
        fixed |= {f"MODEL.{head.section}.{key}": value for key, value in zip(POOLER_KEYS, head.pooler, strict=True)}
    for key, value in fixed.items():
        if settings.get(key, value) != value:
            raise Refusal(f"{key} is {settings[key]}, and Cairn's models have {value}")
    if settings["MODEL.RESNETS.NORM"] not in ("FrozenBN", "BN", "SyncBN", "GN"):
        raise Refusal(f"Cairn's backbones have no norm {settings['MODEL.RESNETS.NORM']!r}")
    sizes, ratios = settings["MODEL.ANCHOR_GENERATOR.SIZES"], settings["MODEL.ANCHOR_GENERATOR.ASPECT_RATIOS"]
    if [len(level) for level in sizes] != [1] * 5 or any(level != ratios[0] for level in ratios):
        raise Refusal("Cairn's anchors have one size on each of five levels, and the same ratios on all")


def check_pixels(settings: Settings) -> None:
    if settings["INPUT.FORMAT"] not in ("RGB", "BGR"):
        raise Refusal(f"INPUT.FORMAT is {settings['INPUT.FORMAT']}, and Cairn's models read RGB or BGR")
    for key, least in ("MODEL.PIXEL_MEAN", 0), ("MODEL.PIXEL_STD", 1):
        if len(settings[key]) != 3 or not all(least <= value <= 255 for value in settings[key]):
            raise Refusal(f"{key} is {settings[key]}, and Cairn's models have three numbers from {least} to 255")


def read_limbs(category: Category) -> list[list[int]]:
    """Counted from 1, as in COCO. Some tools count from 0."""
    try:
        limbs = [[int(one), int(other)] for one, other in category.get("skeleton") or []]
    except (TypeError, ValueError, OverflowError) as error:
        raise Refusal(f"the skeleton of {category['name']} should be pairs of numbers") from error
    if any(0 in limb for limb in limbs):
        limbs = [[end + 1 for end in limb] for limb in limbs]
    if any(not 1 <= end <= len(category["keypoints"]) for limb in limbs for end in limb):
        raise Refusal(f"the skeleton of {category['name']} joins a keypoint that it does not have")
    return limbs


def read_categories(path: Path) -> list[Category]:
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix.lower() == ".json":
        categories: list[Category] = sorted(json.loads(text)["categories"], key=lambda one: one["id"])
    else:
        categories = [{"name": line} for line in text.split("\n") if line.strip()]
    for category in categories:
        if category.get("name") in (None, ""):
            raise Refusal("a category has no name")
        category["name"] = str(category["name"]).replace("\N{NO-BREAK SPACE}", " ").strip()
        category["skeleton"] = read_limbs(category) if category.get("keypoints") else []
    if len({category["name"] for category in categories}) != len(categories):
        raise Refusal("a class is named twice")
    return categories


def usual_categories(count: int, has_poses: bool) -> list[Category]:
    if count == 80:
        print("It has 80 classes, so they get COCO's names; --classes gives others.", file=sys.stderr)
        return [{"name": name.strip()} for name in COCO_CLASSES.split(",")]
    if count == 1 and has_poses:
        print("It finds the poses of one class, which is named person; --classes gives another.", file=sys.stderr)
        return [{"name": "person"}]
    return []


def describe_keypoints(count: int, categories: list[Category]) -> dict[str, Any]:
    named = [category for category in categories if category.get("keypoints")]
    if not named and count == len(COCO_PERSON["keypoints"]):
        print(
            f"It has {count} keypoints, so they get COCO's names; a COCO file as --classes gives others.",
            file=sys.stderr,
        )
        named = [COCO_PERSON]
    if not named or len(named[0]["keypoints"]) != count:
        raise Refusal(f"it has {count} keypoints: give --classes a COCO file whose categories name that many")
    names = [str(name).strip() for name in named[0]["keypoints"]]
    return {"names": names, "limbs": [[names[end - 1] for end in limb] for limb in named[0]["skeleton"]]}


def describe_heads(tensors: Tensors, categories: list[Category]) -> dict[str, Any]:
    heads: dict[str, Any] = {}
    for name, head in heads_of(tensors).items():
        convs = sum(key.startswith(f"roi_heads.{head.convs}") and key.endswith(".weight") for key in tensors)
        inputs, outputs = tensors[f"roi_heads.{head.last}.weight"].shape[:2]
        heads[name] = {"convs": convs, "channels": outputs if name == "mask" else inputs}
        if name == "keypoints":
            heads[name] |= describe_keypoints(outputs, categories)
    if "densepose" in heads and "roi_heads.decoder.predictor.weight" not in tensors:
        raise Refusal("its DensePose head has no decoder, and Cairn's has one")
    return heads


def describe_backbone(tensors: Tensors, settings: Settings) -> dict[str, Any]:
    first = "backbone.bottom_up.res2.0."
    blocks = sum(name.endswith(".conv1.weight") and ".res" in name for name in tensors)
    is_bottleneck = first + "conv3.weight" in tensors
    depth = blocks * (3 if is_bottleneck else 2) + 2
    if depth not in (18, 34, 50, 101, 152) or tensors[first + "conv2.weight"].shape != (64, 64, 3, 3):
        raise Refusal("its backbone is not a plain ResNet of 18, 34, 50, 101 or 152 layers")
    norm = "frozen_bn" if first + "conv1.norm.running_var" in tensors else "group"
    if (norm == "group") != (settings["MODEL.RESNETS.NORM"] == "GN"):
        raise Refusal(f"its norms are not {settings['MODEL.RESNETS.NORM']}: give its own --config")
    return {"depth": depth, "norm": norm, "stride_in_1x1": is_bottleneck and settings["MODEL.RESNETS.STRIDE_IN_1X1"]}


def describe(tensors: Tensors, settings: Settings, categories: list[Category] | None) -> dict[str, Any]:
    """Cairn's config of the model."""
    stages = sum(name.endswith("cls_score.weight") for name in tensors)
    predictor = "roi_heads.box_predictor" + (".0" if stages > 1 else "")
    outputs, hidden = tensors[predictor + ".cls_score.weight"].shape
    if categories is None:
        categories = usual_categories(outputs - 1, has_poses=bool(heads_of(tensors).keys() - {"mask"}))
    classes = [category["name"] for category in categories]
    if len(classes) != outputs - 1:
        raise Refusal(f"it has {outputs - 1} classes: name that many with --classes")
    ratios = settings["MODEL.ANCHOR_GENERATOR.ASPECT_RATIOS"][0]
    if len(tensors["proposal_generator.rpn_head.objectness_logits.bias"]) != len(ratios):
        raise Refusal(f"it does not have {len(ratios)} anchors in each place: give its own --config")
    masks = tensors.get("roi_heads.mask_head.predictor.weight")
    if len(tensors[predictor + ".bbox_pred.bias"]) != 4 * (1 if stages > 1 else len(classes)) or (
        masks is not None and len(masks) != len(classes)
    ):
        raise Refusal("its boxes or masks are class-agnostic, and in Cairn only a cascade's boxes are")
    return {
        "data": {"classes": classes},
        "input": {
            "test_short_side": settings["INPUT.MIN_SIZE_TEST"],
            "max_side": settings["INPUT.MAX_SIZE_TEST"],
            "order": settings["INPUT.FORMAT"].lower(),
            "mean": settings["MODEL.PIXEL_MEAN"],
            "std": settings["MODEL.PIXEL_STD"],
        },
        "model": {
            "backbone": describe_backbone(tensors, settings),
            "fpn": {"channels": len(tensors["backbone.fpn_output2.weight"])},
            "rpn": {
                "anchor_sizes": [level[0] for level in settings["MODEL.ANCHOR_GENERATOR.SIZES"]],
                "aspect_ratios": ratios,
                "test_pre_nms": settings["MODEL.RPN.PRE_NMS_TOPK_TEST"],
                "test_post_nms": settings["MODEL.RPN.POST_NMS_TOPK_TEST"],
            },
            "box": {
                "stage_ious": settings["MODEL.ROI_BOX_CASCADE_HEAD.IOUS"][:stages],
                "hidden": hidden,
                "legacy_align": is_legacy_aligned(settings),
            },
            **describe_heads(tensors, categories),
            "detections": {
                "nms": settings["MODEL.ROI_HEADS.NMS_THRESH_TEST"],
                "limit": settings["TEST.DETECTIONS_PER_IMAGE"],
            },
        },
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="a model-zoo .pkl, or a .pth from training")
    parser.add_argument("--out", type=Path, required=True, help="the model file to write")
    parser.add_argument("--config", type=Path, help="its Detectron2 YAML; by default, the zoo's usual settings")
    parser.add_argument("--classes", type=Path, help="a COCO .json file, or text with one name a line")
    options = parser.parse_args()

    place = options.weights
    try:
        tensors = read_tensors(place)
        settings, categories = ZOO | (LEGACY_ALIGN if "densepose" in heads_of(tensors) else {}), None
        if options.config:
            settings = ZOO | read_settings(place := options.config)
            check_settings(settings, heads_of(tensors))
        if options.classes:
            categories = read_categories(place := options.classes)
        place = options.weights
        saved = pop_saved_settings(tensors)
        for key, value in saved.items():
            if value != settings[key]:
                print(f"It holds its own {key}, {value}, which is used in place of {settings[key]}.", file=sys.stderr)
        settings |= saved
        check_pixels(settings)
        config = describe(tensors, settings, categories)
        data = save(tensors, {"config": json.dumps(config, ensure_ascii=False)})
        place = options.out
        place.parent.mkdir(parents=True, exist_ok=True)
        with place.open("xb") as file:
            file.write(data)
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = str(error) if isinstance(error, Refusal | OSError) else f"cannot read it: {error!r}"
        print(f"error: {place}: {cause}", file=sys.stderr)
        return 2
    if not options.config:
        print("Without --config, it is taken to have BGR pixels, Caffe's strides and softmax scores.", file=sys.stderr)
    print(f"Wrote {options.out}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
