"""Times Cairn and its peers on the same work, in turns, on the same cores, and prints a Markdown table of medians.

To use fewer cores, run it under taskset.
"""

import argparse
import re
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from inputs import Inputs
from measure import THREADS, Contest, Turn
from rows import ROWS, USUAL_ROWS

MOST_TURNS = 5


def play(contest: Contest, seconds: float) -> dict[str, list[Turn]]:
    """Each side takes turns until it has run for `seconds`."""
    turns: dict[str, list[Turn]] = defaultdict(list)
    spent: dict[str, float] = defaultdict(float)
    for _ in range(MOST_TURNS):
        for name, side in contest.sides.items():
            if spent[name] <= seconds:
                with tempfile.TemporaryDirectory() as scratch:
                    start = time.perf_counter()
                    turns[name].append(side(Path(scratch)))
                    spent[name] += time.perf_counter() - start
    return turns


def seconds_of(turns: list[Turn]) -> list[float]:
    return [seconds for turn in turns for seconds in turn.seconds]


def time_cell(turns: list[Turn]) -> str:
    times = seconds_of(turns)
    spread = f"{min(times):.3g} to {max(times):.3g}, " if len(times) > 1 else ""
    return f"{median(times):.3g} s ({spread}n = {len(times)}){'; ' + turns[0].note if turns[0].note else ''}"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def report(contest: Contest, turns: dict[str, list[Turn]]) -> None:
    ours = turns.pop("Cairn")
    if not turns:
        print_row(contest.title, time_cell(ours), "", "", "", contest.targets["Cairn"])
    for name, theirs in turns.items():
        ratio = f"{median(seconds_of(theirs)) / median(seconds_of(ours)):.2f}x as fast"
        print_row(contest.title, time_cell(ours), name, time_cell(theirs), ratio, contest.targets[name])
        if contest.memory_target:
            own, other = (max(turn.peak_bytes for turn in side) / 1e9 for side in (ours, theirs))
            cells = f"{own:.2f} GB", name, f"{other:.2f} GB", f"{own / other:.2f} of it", contest.memory_target
            print_row("Its peak memory", *cells)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; by default, all but the poses")
    add("--cairn", type=Path, default=Path(__file__).parents[2] / "build/cairn", help="the program to time")
    add("--work", type=Path, help="a folder that keeps the generated inputs for later calls")
    add("--prepare", action="store_true", help="generate the inputs, and time nothing")
    add("--coco", nargs=2, type=Path, metavar=("ANNOTATIONS", "IMAGES"), help="real images to use; default: generated")
    add("--bccd", type=Path, metavar="FOLDER", help="BCCD in VOC's layout, which the row 'recipe' needs")
    add("--size", nargs=2, type=int, default=(800, 1333), metavar=("HEIGHT", "WIDTH"), help="of resized images")
    add("--backbone", default="hf://timm/resnet50.a1_in1k", help="pretrained weights")
    add("--seconds", type=float, default=20, help=f"a side takes up to {MOST_TURNS} turns, until it has run this long")
    add("--steps", type=int, default=3, help="timed training steps in a turn, after an untimed one")
    add("--scale", type=float, default=1, help="multiplies the numbers of images and the recipe's iterations")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row named {unknown[0]}")
    if min(options.steps, options.scale, *options.size) <= 0 or options.seconds < 0:
        parser.error("sizes and counts must be positive")
    if "recipe" in options.rows and not options.bccd:
        parser.error("the row 'recipe' needs --bccd")
    return options


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory() as temporary:
        inputs = Inputs(options, options.work or Path(temporary))
        contests = []
        for name in options.rows or USUAL_ROWS:
            contest = ROWS[name](inputs)
            if isinstance(contest, str):
                print(f"Left out {name}: {contest}", file=sys.stderr)
            else:
                contests.append(contest)
        if options.prepare:
            return
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
        print(f"{processor}, {THREADS} threads; {'real' if options.coco else 'generated'} images\n")
        print_row("Work", "Cairn", "Peer", "Its figure", "Ratio", "Target")
        print_row(*["---"] * 6)
        for contest in contests:
            report(contest, play(contest, options.seconds))


if __name__ == "__main__":
    main()
