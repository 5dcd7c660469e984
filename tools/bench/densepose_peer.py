"""Detectron2's DensePose project, which no package holds. CAIRN_DENSEPOSE names projects/DensePose in a checkout."""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

VARIABLE = "CAIRN_DENSEPOSE"
FIELDS = ["dp_x", "dp_y", "dp_I", "dp_U", "dp_V", "dp_masks"]


def is_available() -> bool:
    return bool(os.environ.get(VARIABLE))


def module(name: str = "densepose") -> Any:
    if "densepose" not in sys.modules:
        import_module("detectron2.engine")  # before the stand-ins, which it would take for the real ones
        sys.path.append(os.environ[VARIABLE])
        # It imports these for videos, pictures and meshes, which no comparison uses.
        for unused in "av", "cv2", "scipy", "scipy.io", "scipy.ndimage", "scipy.spatial", "scipy.spatial.distance":
            sys.modules.setdefault(unused, MagicMock())
    return import_module(name)


def use_recipe(config: Any) -> None:
    module().add_densepose_config(config)
    config.merge_from_file(str(Path(os.environ[VARIABLE]) / "configs/densepose_rcnn_R_50_FPN_s1x.yaml"))


def attach_charts(instances: Any, annotations: list[dict[str, Any]]) -> None:
    """What the project's own mapper does, which needs the licensed flip tables even where it does not flip."""
    charts = [module().DensePoseDataRelative(item) if "dp_x" in item else None for item in annotations]
    instances.gt_densepose = module().DensePoseList(charts, instances.gt_boxes, instances.image_size)
