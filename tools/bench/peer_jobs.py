"""Detectron2's side of each row, with channels_last. PyTorch takes its threads from the cores that it may use."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.data import DatasetMapper, build_detection_test_loader, build_detection_train_loader
from detectron2.data.datasets import load_coco_json, register_pascal_voc
from detectron2.evaluation import COCOEvaluator, inference_on_dataset
from detectron2.evaluation.coco_evaluation import instances_to_coco_json
from detectron2.modeling import build_model
from detectron2.solver import build_lr_scheduler, build_optimizer
from detectron2.utils.env import seed_all_rng
from detectron2.utils.events import EventStorage

import peer
from measure import THREADS

torch.set_num_threads(THREADS)
vars(np).update(str=str, float=float, int=int)  # Detectron2 uses these aliases, which NumPy has dropped


def saved_model(settings: peer.Settings) -> tuple[Any, Any]:
    config = peer.detectron2_config(settings)
    model = peer.load_model(config, Path(settings["model.weights"])).to(memory_format=torch.channels_last)
    if config.MODEL.KEYPOINT_ON:  # its loss fails on heatmaps that are channels_last
        model.roi_heads.keypoint_head.score_lowres.register_forward_hook(lambda _, __, output: output.contiguous())
    return config, model


def time_steps(settings: peer.Settings) -> list[dict[str, Any]]:
    """Gives the part of Cairn's metrics that the benchmark reads. The images are loaded beforehand."""
    config, model = saved_model(settings)
    batch = peer.load_batch(config, settings)
    steps = []
    start = time.perf_counter()
    for step in peer.train_steps(model, config, settings, batch):
        steps.append(step | {"seconds": {"total": time.perf_counter() - start}})
        start = time.perf_counter()
    return steps


def train_recipe(settings: peer.Settings, out: str) -> float:
    """Trains from scratch on a VOC folder, saves the model, and returns its box AP."""
    config = peer.detectron2_config(settings)
    for split in "trainval", "test":
        register_pascal_voc(split, settings["data.root"], split, 2012, settings["data.classes"])
    config.DATASETS.TRAIN = ("trainval",)
    config.DATALOADER.NUM_WORKERS = THREADS // 4
    seed_all_rng(1)
    model = build_model(config).to(memory_format=torch.channels_last)
    optimizer = build_optimizer(config, model)
    schedule = build_lr_scheduler(config, optimizer)
    with EventStorage():
        for _, batch in zip(range(config.SOLVER.MAX_ITER), build_detection_train_loader(config), strict=False):
            optimizer.zero_grad()
            torch.autograd.backward(sum(model(batch).values()))
            optimizer.step()
            schedule.step()
    torch.save(model.state_dict(), Path(out) / "model.pth")
    evaluator = COCOEvaluator("test", distributed=False, output_dir=out)
    scores = inference_on_dataset(model, build_detection_test_loader(config, "test"), evaluator)
    return float(scores["bbox"]["AP"]) / 100 if scores else 0


def predict(settings: peer.Settings, files: list[str], results: str) -> None:
    config, model = saved_model(settings)
    mapper = DatasetMapper(config, is_train=False)
    detections = []
    with torch.inference_mode():
        for file in files:
            detections += instances_to_coco_json(model.eval()([mapper({"file_name": file})])[0]["instances"], file)
    Path(results).write_text(json.dumps(detections))


def time_annotations(file: str) -> float:
    start = time.perf_counter()
    records = load_coco_json(file, "", file)
    seconds = time.perf_counter() - start
    del records  # freeing them is not timed
    return seconds


def time_loader(settings: peer.Settings) -> float:
    """Seconds an image on one thread, short of padding them into a batch."""
    torch.set_num_threads(1)
    annotations = settings["data.train.annotations"]
    records = load_coco_json(annotations, settings["data.train.images"], annotations) * 8
    mapper = DatasetMapper(peer.detectron2_config(settings), is_train=True)
    start = time.perf_counter()
    for record in records:
        mapper(record)
    return (time.perf_counter() - start) / len(records)
