"""Whether ten times the job takes about ten times as long:  ./dev bench growth [flags]

A case is one subject (an allocator, or a command) on one shape of bench/shapes.py. It runs at the least N that takes
50 ms of CPU time, and at ten times N. The exit status is 1 if time or memory grows over 15-fold, unless the driver
calls that the case simulates grow as much.
"""

import argparse
import fnmatch
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bench.measuring import answer
from bench.shapes import SHAPES
from tests.support.harness import COMMAND

ENOUGH_SECONDS = 0.05
FACTOR = 10
LIMIT = 15
RETRIES = 3
TIMED_OUT = 124  # The status of `timeout`.
REFUSED = 2

# So that no replay ends early for lack of memory.
ROOM = "256TiB"
MACHINE = f"--machine h100-cxl --set memory.cxl.capacity={ROOM}"
# The kernels of every shape touch more than this leaves them, so data has to move.
SMALL_MACHINE = f"{MACHINE} --set memory.hbm.capacity=768MiB"

# Shapes that need no file, with their least N. Their sizes grow, and their events do not.
WORKLOADS = {"scan": ("gen:scan,size:{}GiB,pattern:random,skew:1.05,share:0.1", 1000)}


class Subject(NamedTuple):
    """In `words`, TRACE is the shape's own file, `TRACE.pickle` that file converted, and `OUT.csv` a new file."""

    name: str
    words: str
    allocator: str = "torch"  # The one whose driver calls it simulates, if it simulates any.
    needs_kernels: bool = False
    takes_ranks: bool = True


class Usage(NamedTuple):
    seconds: float
    megabytes: float


class Refused(Exception):
    """mapsim does not take a trace so large."""


class TimedOut(Exception):
    pass


def names_of(kind: str) -> list[str]:
    return [entry["name"] for entry in answer("list", kind)]


def replay_with(allocator: str) -> str:
    """PyTorch's allocator needs no limit, and would reserve addresses for all of ROOM on each stream."""
    return f"replay TRACE --allocator {allocator} --capacity {'unlimited' if 'torch' in allocator else ROOM}"


def subjects() -> Iterator[Subject]:
    for allocator in [*names_of("allocators"), "torch,expandable_segments:True"]:
        yield Subject(f"allocator:{allocator}", replay_with(allocator), allocator)
    for command in ("explain", "advise", "sweep"):
        yield Subject(command, f"{command} TRACE")
    yield Subject("validate", "validate TRACE.pickle")
    yield Subject("explain:recorded", "explain TRACE.pickle")
    yield Subject("info", "info TRACE", allocator="")
    yield Subject("info:mtrace", "info TRACE.mtrace", allocator="")
    yield Subject("plan", "plan TRACE --time-limit 0", allocator="")
    yield Subject("report", "report TRACE -o OUT.html")
    yield Subject("report:no-advice", "report TRACE -o OUT.html --no-advice")
    yield Subject("replay:parts", "replay TRACE --parts --parts-log OUT.parts.csv --log OUT.csv", takes_ranks=False)
    for suffix, allocator in (("csv", ""), ("mtrace", ""), ("json", "torch"), ("pickle", "torch")):
        yield Subject(f"convert:{suffix}", f"convert TRACE OUT.{suffix}", allocator)
    yield Subject("machine", f"replay TRACE {MACHINE}")
    yield Subject("machine:report", f"report TRACE {SMALL_MACHINE} -o OUT.html --no-advice", needs_kernels=True)
    yield Subject("machine:timeline", f"replay TRACE {SMALL_MACHINE} --timeline OUT.json", needs_kernels=True)
    for kind in ("migration", "placement", "mapping"):
        for name in names_of(f"{kind}s"):
            yield Subject(f"{kind}:{name}", f"replay TRACE {SMALL_MACHINE} --{kind} {name}", needs_kernels=True)


def applies(subject: Subject, shape: str) -> bool:
    if shape in WORKLOADS:
        return subject.name.startswith("migration:")
    return (SHAPES[shape].has_kernels or not subject.needs_kernels) and (subject.takes_ranks or shape != "ranks")


def sizes_from(least: int) -> Iterator[int]:
    """Few and round, so that subjects share their files."""
    for power in itertools.count():
        yield from (n for digit in (1, 2, 3, 5) if (n := digit * 10**power) >= least)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@dataclass
class Bench:
    """Runs subjects on one shape, whose files it keeps in `folder`."""

    shape: str
    folder: Path
    timeout: float
    known_calls: dict[tuple[str, int], int] = field(default_factory=dict)

    def trace(self, n: int, suffix: str) -> str:
        if self.shape in WORKLOADS:
            return WORKLOADS[self.shape][0].format(n)
        path = self.folder / f"{n}{suffix or SHAPES[self.shape].suffix}"
        own = self.folder / f"{n}{SHAPES[self.shape].suffix}"
        if not own.exists():
            subprocess.run([sys.executable, "-B", "-m", "bench.shapes", self.shape, str(n), own], check=True)
        if not path.exists():
            self.execute(["convert", str(own), str(path)])
        return str(path)

    def execute(self, words: list[str]) -> Usage:
        """GNU time reads the peak memory, because a child of this process would start with this process's peak."""
        peak, errors = self.folder / "peak", self.folder / "errors"
        command = ["time", "-qf", "%M", "-o", str(peak), "timeout", str(self.timeout), str(COMMAND), *words, "--json"]
        with (self.folder / "answer").open("w") as output, errors.open("w") as complaints:
            job = subprocess.Popen(command, stdout=output, stderr=complaints)
        _, status, usage = os.wait4(job.pid, 0)
        job.returncode = os.waitstatus_to_exitcode(status)
        if job.returncode == TIMED_OUT:
            raise TimedOut(f"{' '.join(words[:2])} took over {self.timeout:g} s")
        if job.returncode == REFUSED:
            raise Refused(errors.read_text().strip())
        if job.returncode != 0:
            sys.exit(f"mapsim {' '.join(words)} ended with status {job.returncode}: {errors.read_text()}")
        return Usage(usage.ru_utime + usage.ru_stime, int(peak.read_text()) * 1024 / 1e6)

    def run(self, words: str, n: int) -> Usage:
        def filled(word: str) -> str:
            if word.startswith("TRACE"):
                return self.trace(n, word.removeprefix("TRACE"))
            return str(self.folder / word) if word.startswith("OUT") else word

        if self.shape in WORKLOADS:  # Those outgrow a whole GPU.
            words = words.replace(SMALL_MACHINE, MACHINE)
        for old in self.folder.glob("OUT*"):
            remove(old)
        return self.execute([filled(word) for word in words.split()])

    def measure(self, subject: Subject, n: int) -> Usage:
        usage = self.run(subject.words, n)
        if subject.words == replay_with(subject.allocator):
            self.read_calls(subject.allocator, n)
        return usage

    def read_calls(self, allocator: str, n: int) -> None:
        """From the answer of the replay that has just run."""
        result = json.loads((self.folder / "answer").read_text())
        ranks = result.get("ranks", [result])
        if any(rank["oom"] for rank in ranks):
            raise Refused("it runs out of memory")
        counts = ("cuda_calls", "stream_waits", "host_syncs")
        self.known_calls[allocator, n] = sum(rank[count] for rank in ranks for count in counts)

    def calls(self, allocator: str, n: int) -> int:
        if not allocator:
            return 0
        if (allocator, n) not in self.known_calls:
            self.run(replay_with(allocator), n)
            self.read_calls(allocator, n)
        return self.known_calls[allocator, n]


class Growth(NamedTuple):
    n: int
    small: Usage
    large: Usage
    calls: float  # Their ratio.
    refusal: str  # Why N could not be larger, if it could not.

    @property
    def time(self) -> float:
        return self.large.seconds / self.small.seconds

    @property
    def memory(self) -> float:
        return self.large.megabytes / self.small.megabytes

    @property
    def is_over(self) -> bool:
        return max(self.time, self.memory) > max(LIMIT, self.calls)


def climb(bench: Bench, subject: Subject) -> tuple[list[tuple[int, Usage]], str]:
    """The usage at each N up to the first that takes long enough, or up to a refusal, which is returned too."""
    tried: list[tuple[int, Usage]] = []
    for n in sizes_from(WORKLOADS[bench.shape][1] if bench.shape in WORKLOADS else SHAPES[bench.shape].least):
        try:
            tried.append((n, bench.measure(subject, n)))
        except Refused as refusal:
            return tried, str(refusal)
        if tried[-1][1].seconds >= ENOUGH_SECONDS:
            break
    return tried, ""


def growth_of(bench: Bench, subject: Subject) -> Growth:
    """If mapsim refuses ten times N, as it does with too many streams, N is the largest for which it does not."""
    tried, refusal = climb(bench, subject)
    for n, small in reversed(tried):
        try:
            large = bench.measure(subject, FACTOR * n)
        except Refused as again:
            refusal = str(again)
            continue
        calls = bench.calls(subject.allocator, FACTOR * n) / max(bench.calls(subject.allocator, n), 1)
        return without_noise(bench, subject, Growth(n, small, large, calls, refusal))
    raise Refused(refusal)


def without_noise(bench: Bench, subject: Subject, growth: Growth) -> Growth:
    """A case that seems over the limit runs again at both sizes, and each keeps its best."""
    for _ in range(RETRIES if growth.is_over else 0):
        small, large = bench.measure(subject, growth.n), bench.measure(subject, FACTOR * growth.n)
        growth = growth._replace(small=min(growth.small, small), large=min(growth.large, large))
    return growth


def line_of(growth: Growth) -> str:
    seconds = f"{growth.small.seconds:8.3f}{growth.large.seconds:8.2f}"
    ratios = f"{growth.time:7.1f}{growth.memory:7.1f}{f'{growth.calls:.1f}' if growth.calls else '-':>7}"
    remark = f"  N is capped: {growth.refusal.rpartition(': ')[2]}" if growth.refusal else ""
    return f"{growth.n:>10,}{seconds}{ratios}{'  missed' if growth.is_over else ''}{remark}"


def chosen(names: list[str], patterns: list[str] | None) -> list[str]:
    for pattern in patterns or []:
        if not fnmatch.filter(names, pattern):
            sys.exit(f"{pattern} matches none of: {' '.join(names)}")
    return [name for name in names if any(fnmatch.fnmatch(name, pattern) for pattern in patterns or ["*"])]


def main(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="./dev bench growth", description=__doc__)
    parser.add_argument("--shapes", nargs="+", metavar="PATTERN", help="only these, as in 'streams*' holes")
    parser.add_argument("--subjects", nargs="+", metavar="PATTERN", help="only these, as in 'allocator:*' advise")
    parser.add_argument("--timeout", type=float, default=60, metavar="SECONDS", help="for each run (default: 60)")
    options = parser.parse_args(words)
    by_name = {subject.name: subject for subject in subjects()}
    wanted = [by_name[name] for name in chosen(list(by_name), options.subjects)]

    cases = missed = 0
    print(f"{'shape':15}{'subject':41}{'N':>10}{'s at N':>8}{'at 10 N':>8}{'time':>7}{'memory':>7}{'calls':>7}")
    for shape in chosen([*SHAPES, *WORKLOADS], options.shapes):
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(shape, Path(folder), options.timeout)
            for subject in (subject for subject in wanted if applies(subject, shape)):
                try:
                    growth = growth_of(bench, subject)
                    line, is_over = line_of(growth), growth.is_over
                except (Refused, TimedOut) as error:
                    line, is_over = f"  missed: {error}", True
                cases += 1
                missed += is_over
                print(f"{shape:15}{subject.name:41}{line}", flush=True)
    print(f"{missed} of {cases} cases missed")
    return int(missed != 0 or cases == 0)
