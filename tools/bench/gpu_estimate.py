"""Estimates an H100's step of Mask R-CNN R50-FPN at 800x1333, in bf16, with 100 foreground RoIs an image.

It takes the real graph's launches. Each costs a fixed time, and then the longest of: its bytes, its arithmetic, its
threads' waits for memory, and its longest chain of such waits. It is a tool for development, and measures nothing.
"""

import argparse
import json
import math
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

FLOPS = 600e12
BYTES = 2.8e12
CLOCK = 1.755e9
MULTIPROCESSORS = 132
INSTRUCTIONS = MULTIPROCESSORS * 128 * CLOCK  # of single threads, in a second
RESIDENT_THREADS = MULTIPROCESSORS * 768
TRIP = 250 / CLOCK  # to L2 and back
LAUNCH = 2e-6
FOREGROUND = 100 / 128  # of the mask head's rows
NOTICE = "This is an estimate for an H100, not a measurement."


@dataclass(frozen=True)
class Thread:
    """What one of a kernel's threads does in this step. A trip is a wait for memory or for a barrier."""

    instructions: float = 120
    trips: float = 2
    most_trips: float = 4
    lanes: int = 1


THREADS = {
    "AddBlocks": Thread(300, 8, 20, lanes=256),
    "ClassLinear": Thread(350, 4, 12, lanes=4),
    "ClassLinearGrad<1>": Thread(3000, 36, 70),
    "EmitSamples": Thread(600, 50, 60, lanes=256),
    "FindBestOverlaps": Thread(800, 10, 20),
    "FindMembers": Thread(400, 32, 32),
    "FindOverlaps": Thread(1100, 5, 10),
    "FindReaders": Thread(600, 16, 16),
    "FindTaps<RoiReader>": Thread(500, 12, 30),
    "FinishLoss": Thread(150, 4, 8, lanes=256),
    "InvertTaps": Thread(500, 14, 28),
    "LabelBoxes": Thread(900, 10, 20),
    "MaskTargets": Thread(1500, 40, 200),
    "MatchRois": Thread(500, 10, 20),
    "MaxPool<false>": Thread(600, 4, 9),
    "ReadBins": Thread(700, 10, 30),
    "RootOfSum": Thread(200, 8, 8),
    "SelectKeys": Thread(6000, 250, 400, lanes=1024),
    "SelectRows": Thread(1000, 20, 30, lanes=1024),
    "SplitBoxes": Thread(150, 3, 4, lanes=32),
    "SumBinGradients": Thread(650, 25, 1500),
    "SumBlocks<PlainTerm>": Thread(1400, 16, 16),
    "SumBlocks<SquareTerm>": Thread(1400, 16, 16),
    "SumByClass": Thread(250, 8, 60, lanes=32),
    "SumLossTerms<L1Loss>": Thread(200, 4, 4, lanes=256),
    "SumLossTerms<SigmoidLoss>": Thread(250, 4, 4, lanes=256),
    "SumLossTerms<SoftmaxLoss>": Thread(5000, 100, 100, lanes=256),
    "SweepBoxes": Thread(4000, 300, 400, lanes=512),
}


def live_share(item: Json, batch: int) -> float:
    return FOREGROUND if item["counted"] and item["rows"] == 128 * batch else 1


def threads_of(launch: Json, batch: int) -> float:
    lanes = THREADS.get(launch["kernel"], Thread()).lanes
    return float(launch["rows"] * live_share(launch, batch) * launch["per_row"] * lanes)


def price_kernel(launch: Json, size: float, batch: int) -> float:
    thread = THREADS.get(launch["kernel"], Thread())
    threads = threads_of(launch, batch)
    waits = threads * thread.trips / RESIDENT_THREADS
    return LAUNCH + max(size / BYTES, threads * thread.instructions / INSTRUCTIONS, waits * TRIP, thread.most_trips * TRIP)


def price_call(call: Json, batch: int) -> list[float]:
    """The library's launch, and those that engine/cuda/convolution.cpp puts around it."""
    x, y = (2 * call["rows"] * math.prod(call[name]) for name in "xy")
    flops = call["flops"]  # a library works on dead rows too
    weights = 2 * call["x"][2] * call["y"][2] * call["window"] ** 2
    result = y if call["pass"] == "forward" else x
    on_cublas = call["window"] == 1 and call["x"][:2] == call["y"][:2]
    adds_apart = call["addend"] and call["pass"] != "forward" and not on_cublas
    around = []  # their bytes
    if call["x"][2] == 3:  # the stem's cells, and its filter's
        around += [x * 7 / 3, 0]
        x, flops = x * 4 / 3, flops * 256 / 147
    if call["counted"] and call["pass"] == "weight_gradient":  # which are cleared for it
        around.append((x + y) * (1 - live_share(call, batch)))
    if call["gate"] or adds_apart:
        around.append(result * (2 + call["gate"] + adds_apart))
    size = x + y + weights + result * (call["addend"] and not adds_apart)
    return [LAUNCH + max(flops / FLOPS, size / BYTES), *(LAUNCH + size / BYTES for size in around)]


def price_node(node: Json, batch: int) -> Json:
    kernels = [launch for launch in node["launches"] if "kernel" in launch]
    times = [time for call in node["launches"] if "pass" in call for time in price_call(call, batch)]
    size = 0 if times else sum(tensor["bytes"] * live_share(tensor, batch) for tensor in node["tensors"])
    # The kernel with the most threads moves the node's tensors. A gather reads only a part of the pyramid.
    widest = max(kernels, key=lambda launch: threads_of(launch, batch), default=None)
    if node["op"] in ("roi_align", "gather_patches") and widest:
        size = min(size, 16 * 5 * threads_of(widest, batch))
    times += [price_kernel(launch, size * (launch is widest), batch) for launch in kernels]
    return {"name": node["name"], "op": node["op"], "launches": len(times), "seconds": sum(times)}


def estimate(batch: int) -> Json:
    config = Path(__file__).parents[2] / "configs/coco/mask_r50.yaml"
    settings = [f"solver.batch={batch}", "precision=bf16", f"input.pad_to={64 if batch < 8 else 32}"]
    listed = subprocess.run(["cairn_launches", config, *settings], check=True, stdout=subprocess.PIPE).stdout
    nodes = [price_node(node, batch) for node in json.loads(listed)]
    seconds = sum(node["seconds"] for node in nodes)
    return {
        "notice": NOTICE,
        "launches": sum(node["launches"] for node in nodes),
        "seconds": seconds,
        "images_per_second": batch / seconds,
        "nodes": nodes,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench/gpu-estimate", description=__doc__)
    parser.add_argument("--batch", type=int, default=12, choices=range(1, 65), metavar="N")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--beside", type=Path, help="what `cairn bench --json` printed, to list beside each node")
    options = parser.parse_args()
    step = estimate(options.batch)
    if options.json:
        print(json.dumps(step))
        return

    bench = json.loads(options.beside.read_bytes())["train"] if options.beside else {"nodes": []}
    measured = {node["name"]: f"{1e3 * node['seconds']:.3f}" for node in bench["nodes"]}
    print(f"{'estimated ms':>12} {'measured ms' if measured else '':>12} launches node")
    for node in step["nodes"]:
        columns = f"{1e3 * node['seconds']:12.3f} {measured.get(node['name'], ''):>12} {node['launches']:8}"
        print(f"{columns} {node['name']} ({node['op']})")
    total = f"{step['launches']} launches, {1e3 * step['seconds']:.1f} ms, {step['images_per_second']:.0f} images/s."
    print(total, NOTICE, *([f"Measured: {bench['images_per_second']:.0f} images/s."] if measured else []))


if __name__ == "__main__":
    main()
