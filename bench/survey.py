"""How long the survey takes to simulate, beside the limits that it must keep."""

import time
from collections.abc import Iterator
from pathlib import Path

from bench.measuring import Row, answer

WALKERS = ("list", "reg-eff")


def seconds_of(*words: object) -> float:
    began = time.perf_counter()
    answer("survey", *words)
    return time.perf_counter() - began


def survey(_folder: Path) -> Iterator[Row]:
    """A round is timed with the start of the command, at its slowest size."""
    for name in (it["name"] for it in answer("list", "managers") if it["name"] not in WALKERS):
        words = ("--manager", name, "--test", "thread", "--threads", 100_000, "--rounds", 1)
        seconds = max(min(seconds_of(*words, "--size", size) for _ in range(2)) for size in (16, 256, 1024, 4096))
        yield Row(f"{name}, a round of 100,000", f"{seconds:.2f} s", "a limit of 2 s", 2 / seconds, 1)
    seconds = seconds_of()
    yield Row("the default survey", f"{seconds:.0f} s", "a limit of 120 s", 120 / seconds, 1)
