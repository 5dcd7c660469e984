"""Estimates an H100's step of Mask R-CNN R50-FPN at 800x1333, in bf16, with 100 foreground RoIs an image.

It takes the real graph's launches. Each costs a fixed time, and then the longest of: its bytes, its arithmetic, its
threads' waits for memory, and its longest chain of such waits. It is a tool for development, and measures nothing.

A library's call is one launch at the full rate, and is taken to fuse its ReLU. Marks and copies take time, but are not
counted as launches.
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
INSTRUCTIONS = 128 * CLOCK  # of single threads on one multiprocessor, in a second
BUSY_THREADS = 512  # fewer are no faster, as a warp issues about every fourth cycle
RESIDENT_THREADS = MULTIPROCESSORS * 768
TRIP = 250 / CLOCK  # to L2 and back
LAUNCH = 2e-6
TIMED_EVERY = 16  # steps, of which one has a launch before each node
SMALL_COPIES = 25  # a step's other inputs, and its results
FOREGROUND = 100 / 128  # of the mask head's rows
NOTICE = "This is an estimate for an H100, not a measurement."


@dataclass(frozen=True)
class Thread:
    """What a kernel's mean thread does in this step. A trip is a wait for L2, or eight for L1 or a barrier."""

    instructions: float = 200
    trips: float = 2
    most_trips: float = 4
    lanes: int = 1


# Counted from the loops of the sm_90 machine code, for 7 objects and 512 RoIs an image, of 20 to 600 pixels a side.
THREADS = {
    "AddBlocks": Thread(350, 4, 13, lanes=256),
    "ClassLinear": Thread(540, 7, 20, lanes=4),
    "ClassLinearGrad<1>": Thread(6300, 32, 34),
    "ClassLinearGrad<4>": Thread(400, 4, 4),
    "EmitSamples": Thread(1100, 35, 45, lanes=256),
    "FindBestOverlaps": Thread(1700, 6, 12),
    "FindMembers": Thread(650, 6, 6),
    "FindOverlaps": Thread(2150, 3, 10),  # 42% of threads make 64 IoUs of 73 each, with the slow division of a zero
    "FindReaders": Thread(850, 5, 16),
    "FindTaps<RoiReader>": Thread(800, 8, 16),
    "FinishLoss": Thread(150, 4, 8, lanes=256),
    "InvertTaps": Thread(1100, 10, 14),
    "LabelBoxes": Thread(2000, 6, 12),
    "MaskTargets": Thread(7000, 15, 350),  # 200 for each of 32 vertices, or of 100
    "MatchRois": Thread(950, 8, 12),
    "MaxPool<false>": Thread(830, 6, 6),
    "NormalizeImage": Thread(330, 2, 3),
    "ReadBins": Thread(650, 10, 25),  # 235, and 31 a tap: 13.5 in a box's bin, 6.4 in a mask's
    "RootOfSum": Thread(400, 4, 4),
    "SelectKeys": Thread(9500, 100, 180, lanes=1024),  # the mean of four launches: 17 a key and pass, and the sort
    "SelectRows": Thread(1150, 10, 10, lanes=1024),
    "SplitBoxes": Thread(250, 4, 4, lanes=32),
    "SumBinGradients": Thread(1200, 15, 650),  # 350, 14.5 words of 30, 2.4 rows of 62, 3.5 lines of 25, 5.2 bins of 36
    "SumBlocks<PlainTerm>": Thread(1650, 17, 17),
    "SumBlocks<SquareTerm>": Thread(1550, 17, 17),
    "SumByClass": Thread(450, 9, 100, lanes=32),
    "SumLossTerms<L1Loss>": Thread(340, 4, 4, lanes=256),
    "SumLossTerms<SigmoidLoss>": Thread(330, 4, 4, lanes=256),
    "SumLossTerms<SoftmaxLoss>": Thread(3600, 100, 100, lanes=256),
    "SweepBoxes": Thread(6400, 130, 400, lanes=512),  # the chain includes one lane's 300 instructions for each block
}


def live_share(item: Json, batch: int) -> float:
    return FOREGROUND if item["counted"] and item["rows"] == 128 * batch else 1


def threads_of(launch: Json, batch: int) -> float:
    lanes = THREADS.get(launch["kernel"], Thread()).lanes
    return float(launch["rows"] * live_share(launch, batch) * launch["per_row"] * lanes)


def price_kernel(launch: Json, size: float, batch: int) -> float:
    thread = THREADS.get(launch["kernel"], Thread())
    threads = threads_of(launch, batch)
    instructions = thread.instructions * max(threads / MULTIPROCESSORS, thread.lanes, BUSY_THREADS)
    trips = max(threads * thread.trips / RESIDENT_THREADS, thread.most_trips)
    return LAUNCH + max(size / BYTES, instructions / INSTRUCTIONS, trips * TRIP)


def price_call(call: Json, batch: int) -> list[float]:
    """The library's launch, and those that engine/cuda/convolution.cpp puts around it."""
    x, y = (2 * call["rows"] * math.prod(call[name]) for name in "xy")
    flops = call["flops"]  # a library works on dead rows too
    weights = 2 * call["x"][2] * call["y"][2] * call["kernel_size"] ** 2
    result = y if call["pass"] == "forward" else x
    strided = call["x"][:2] != call["y"][:2]
    on_cublas = call["kernel_size"] == 1 and not strided and call["y"][2] % 8 == 0
    adds_apart = call["addend"] and call["pass"] != "forward" and not on_cublas
    around = []  # their bytes
    if call["x"][2] == 3:  # the stem's cells, and its filter's
        around += [x * 7 / 3, 0]
        x, flops = x * 4 / 3, flops * 256 / 147
    if call["counted"] and call["pass"] == "weight_gradient":  # which are cleared for it
        around.append((x + y) * (1 - live_share(call, batch)))
    if call["gate"] or adds_apart:
        around.append(result * (2 + call["gate"] + adds_apart))
    if call["kernel_size"] == 1 and strided and call["pass"] != "data_gradient":  # it reads one pixel in four
        x /= 4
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
    if node["op"] == "class_linear_grad":  # x is its own gate
        size = min(size, 2 * max(tensor["bytes"] * live_share(tensor, batch) for tensor in node["tensors"]))
    # The stream writes the mark of a library's node, which waits for the work before it as a launch does.
    mark = LAUNCH * bool(times)
    times += [price_kernel(launch, size * (launch is widest), batch) for launch in kernels]
    return {"name": node["name"], "op": node["op"], "launches": len(times), "seconds": mark + sum(times)}


def estimate(batch: int) -> Json:
    config = Path(__file__).parents[2] / "configs/coco/mask_r50.yaml"
    settings = [f"solver.batch={batch}", "precision=bf16", f"input.pad_to={64 if batch < 8 else 32}"]
    listed = subprocess.run(["cairn_launches", config, *settings], check=True, stdout=subprocess.PIPE).stdout
    nodes = [price_node(node, batch) for node in json.loads(listed)]
    copies = SMALL_COPIES + batch * 800 * 1344 * 3 / 2**20  # the queue moves the images a MiB at a time
    seconds = sum(node["seconds"] for node in nodes) + LAUNCH * (copies + len(nodes) / TIMED_EVERY)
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
