"""Seeded random jobs with pools, graphs, switches and caught failures, and PyTorch's own snapshots of them."""

import functools
import hashlib
import json
import math
import os
import random
import subprocess
from pathlib import Path

from tests.support import snapshots
from tests.support.harness import MIB, ROOT, installed_oracle, oracle_environment

SOURCE = ROOT / "tests/policies/real/torch_replay.cpp"


@functools.cache
def program(release: str) -> Path:
    """It is built once for each release and version of its source, beside the oracle's own."""
    home = installed_oracle(release)
    path = home / f"torch_replay-{hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:12]}"
    if not path.exists():
        cuda, draft = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")), f"{path}.{os.getpid()}"
        compiling = [
            "-std=c++20",
            f"-DTORCH_MINOR={release.split('.')[1]}",
            f"-I{home}/env/include",
            f"-I{cuda}/include",
        ]
        linking = [f"-L{home}/lib", "-lc10", "-lc10_cuda", f"-Wl,--allow-shlib-undefined,-rpath-link,{home}/lib"]
        subprocess.run(["g++", *compiling, SOURCE, *linking, "-rdynamic", "-o", draft], check=True)
        Path(draft).rename(path)
    return path


def real_snapshot(
    script: list[str], release: str, conf: str = "", capacity: int | None = None, falling: bool = False
) -> snapshots.Record:
    """The source of torch_replay.cpp lists the script's commands."""
    environment = oracle_environment(conf, capacity, release, falling)
    environment["LD_LIBRARY_PATH"] = str(installed_oracle(release) / "lib")
    text = "\n".join(script).encode()
    data: snapshots.Record = json.loads(
        subprocess.run([program(release)], input=text, env=environment, capture_output=True, check=True).stdout
    )
    for record in data["device_traces"][0]:
        record["frames"] = [{"filename": "job.py", "line": record.pop("line"), "name": "run"}]
    last_conf = next((line.split()[1] for line in reversed(script) if line.startswith("set ")), conf)
    data["allocator_settings"] = {"PYTORCH_CUDA_ALLOC_CONF": f"{conf},{last_conf}".strip(",")}
    return data


class RandomJob:
    """Half of its sizes come from a few, so that ties are common."""

    def __init__(self, seed: int, streams: int) -> None:
        self.rng = random.Random(seed)
        self.streams = streams
        self.script: list[str] = []
        self.live: list[int] = []
        self.usual = [self.rng.choice([512, 1 << 16, MIB, 2 * MIB, 4 * MIB, 12 * MIB, 48 * MIB]) for _ in range(5)]

    def work(self, events: int, stream: int | None = None) -> None:
        for _ in range(events):
            if self.live and self.rng.random() < (0.55 if len(self.live) > 40 else 0.35):
                self.script.append(f"free {self.live.pop(self.rng.randrange(len(self.live)))}")
                continue
            size = round(math.exp(self.rng.uniform(math.log(4096), math.log(100 * MIB))))
            size = self.rng.choice([size, self.rng.choice(self.usual)])
            self.live.append(len(self.script))
            self.script.append(f"alloc {self.live[-1]} {size} {stream or self.rng.randrange(self.streams)}")

    def work_in_pool(self, pool: int, kind: str) -> None:
        """A graph is captured on a stream of its own."""
        self.script.append(f"enter {pool} {int(kind == 'graph')}")
        self.work(80, 9 if kind == "graph" else self.rng.choice([None, 9]))
        self.script.append(f"leave {pool}")


def job_with_failures(seed: int) -> list[str]:
    """On a small card it catches many, and some of its requests exceed any card."""
    job = RandomJob(seed, 1 + seed % 2)
    for _ in range(6):
        job.work(150)
        job.script += job.rng.choice([[], [], ["empty_cache"], [f"alloc 0 {job.rng.randint(500, 3000) * MIB} 0"]])
    return job.script


def job_with_pools(seed: int) -> list[str]:
    job = RandomJob(seed, 1)
    kinds = {pool: job.rng.choice(["plain", "no_split", "graph"]) for pool in (1, 2)}
    job.script += [f"pool {pool} {int(kind == 'no_split')}" for pool, kind in kinds.items()]
    for _ in range(4):
        job.work(120)
        job.work_in_pool(*job.rng.choice(list(kinds.items())))
    job.script.append("destroy 1")
    job.work(100)
    return job.script


def job_with_switches(seed: int, starts_expandable: bool) -> list[str]:
    job = RandomJob(seed, 1 + seed % 2)
    job.work(150)
    for number in range(1 + seed % 4):
        job.script.append(f"set expandable_segments:{starts_expandable == (number % 2 == 1)}")
        job.work(job.rng.choice([20, 200]))
    return job.script
