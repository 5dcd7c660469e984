"""Runs a program and measures it."""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

THREADS = len(os.sched_getaffinity(0))


@dataclass
class Turn:
    seconds: list[float]
    note: str = ""  # shows that the sides did the same work
    peak_bytes: int = 0


@dataclass
class Contest:
    title: str
    sides: dict[str, Callable[[Path], Turn]]  # Cairn's is first; each is given an empty folder
    targets: dict[str, str]  # by peer, or under "Cairn" where there is none
    memory_target: str = ""


@dataclass
class Finished:
    seconds: float
    peak_bytes: int
    output: str

    @property
    def result(self) -> Any:
        return json.loads(self.output)


def execute(*command: str | Path) -> Finished:
    words = [str(word) for word in command]
    # A child of this process would inherit its peak memory. GNU time's child does not.
    with tempfile.NamedTemporaryFile("r") as kibibytes:
        start = time.perf_counter()
        child = subprocess.run(["time", "-f%M", "-o", kibibytes.name, *words], capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if child.returncode != 0:
            sys.exit(f"{' '.join(words)} failed:\n{child.stderr}")
        return Finished(seconds, 1024 * int(kibibytes.read()), child.stdout)


def call(module: str, function: str, *arguments: Any) -> Finished:
    """Calls a function of a module in this folder, in a process of its own. What it returns is the result."""
    return execute(sys.executable, __file__, module, function, json.dumps(arguments, default=str))


def keep_memory_mapped() -> None:
    """PyTorch frees and faults in gigabytes at every step. As tcmalloc would, this keeps them, and in huge pages."""
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"
    trim_threshold, mmap_max = -1, -4  # from malloc.h
    ctypes.CDLL(None).mallopt(mmap_max, 0)
    ctypes.CDLL(None).mallopt(trim_threshold, -1)


if __name__ == "__main__":
    if not os.environ.get("CAIRN_BENCH_PLAIN_MALLOC"):
        keep_memory_mapped()
    results, sys.stdout = os.fdopen(os.dup(1), "w"), sys.stderr
    os.dup2(2, 1)  # compiled peers print too
    with results:
        json.dump(getattr(__import__(sys.argv[1]), sys.argv[2])(*json.loads(sys.argv[3])), results)
