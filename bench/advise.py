"""How long `advise` takes, from its start to its answer."""

import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.measuring import Row, make, measure
from tests.support.harness import COMMAND, CORPUS

RUNS = 3
LIMIT = 2
LONG_JOB = "gen:transformer,layers:24,width:1024,steps:200,precision:mixed,min_sequence:512"
LONG_LIMIT = 3


def seconds(trace: Path) -> float:
    began = time.perf_counter()
    measure(COMMAND, "advise", trace, "--json")
    return time.perf_counter() - began


def cpu_seconds(*words: str) -> float:
    before = os.times()
    subprocess.run([COMMAND, *words], check=True, capture_output=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def advise(folder: Path) -> Iterator[Row]:
    for trace in sorted(CORPUS.glob("requests/*.csv.gz")):
        ours = min(seconds(trace) for _ in range(RUNS))
        yield Row(f"advise {trace.name.removesuffix('.csv.gz')}", f"{ours:.2f} s", f"limit {LIMIT} s", LIMIT / ours, 1)
    text, full = (min(cpu_seconds("advise", LONG_JOB, *flags) for _ in range(RUNS)) for flags in ([], ["--json"]))
    yield Row("advise 200 steps, CPU time", f"{text:.1f} s", f"with --json {full:.1f} s", LONG_LIMIT / text, 1)
    small, large = (seconds(make(folder, f"random:{events}")) for events in (100_000, 1_000_000))
    yield Row("advise 1 M random events", f"{large:.1f} s", f"100,000 events {small:.1f} s", 10 * small / large, 1)
