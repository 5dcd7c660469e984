"""Comparisons with Detectron2 and pycocotools. CAIRN_BUILD names the build folder; tools/test sets it."""

import os
from pathlib import Path

import pytest


def folder_from(variable):
    if not os.environ.get(variable):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{variable} is not set")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def build():
    return folder_from("CAIRN_BUILD")


@pytest.fixture(scope="session")
def coco():
    """The annotations and the images."""
    folder = folder_from("CAIRN_TEST_DATA") / "coco2017_100"
    return folder / "annotations/instances_val2017.json", folder / "val2017"
