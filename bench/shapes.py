"""Traces that grow along one axis each, for the benchmark of growth:  python3 -m bench.shapes SHAPE N PATH"""

import pickle
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

MIB = 1 << 20
REQUESTS = "op,id,size,stream,pool"
KERNELS = "op,id,size,stream,seconds"
SYNC, EMPTY_CACHE, STEP = "sync,,,,", "empty_cache,,,,", "step,,,,"

Rows = Iterator[str]


class Shape(NamedTuple):
    write: Callable[[int, Path], object]
    least: int  # The N of about a thousand events.
    suffix: str = ".csv"
    has_kernels: bool = False


def alloc(name: object, size: int, stream: int = 0, pool: str = "") -> str:
    return f"alloc,{name},{size},{stream},{pool}"


def free(name: object) -> str:
    return f"free,{name},,,"


def any_size(chance: random.Random) -> int:
    """From 512 B to 16 MiB, log-uniform."""
    return int(2 ** chance.uniform(9, 24))


def churn(
    requests: int, most_live: int, streams: int = 1, pools: int = 0, call: str = "", every: int = 1, seed: int = 1
) -> Rows:
    """Requests take turns over the streams and pools, and random blocks are freed. `call` follows every so many."""
    chance = random.Random(seed)
    live: list[int] = []
    for i in range(requests):
        yield alloc(f"b{i}", any_size(chance), i % streams, f"p{i % pools}" if pools else "")
        live.append(i)
        if len(live) > most_live:
            chosen = chance.randrange(len(live))
            live[chosen], live[-1] = live[-1], live[chosen]
            yield free(f"b{live.pop()}")
        if call and i % every == 0:
            yield call


def new_streams(n: int) -> Rows:
    chance = random.Random(1)
    for stream in range(n):
        yield from (alloc("a", any_size(chance), stream), f"sync,,,{stream},", free("a"))


def calls_among_live(n: int, call: str) -> Rows:
    """N blocks stay live, and each of N temporaries is followed by `call`."""
    chance = random.Random(1)
    yield from (alloc(f"w{i}", any_size(chance)) for i in range(n))
    for _ in range(n):
        yield from (alloc("t", any_size(chance)), free("t"), call)


def steps(n: int, marks: bool = True, leaks: bool = False) -> Rows:
    chance = random.Random(1)
    sizes = [any_size(chance) for _ in range(20)]
    yield from (alloc(f"w{i}", size) for i, size in enumerate(sizes))
    for step in range(n):
        if marks:
            yield STEP
        yield from (alloc(f"t{i}", size) for i, size in enumerate(sizes))
        if leaks:
            yield alloc(f"leak{step}", 2 * MIB)
        yield from (free(f"t{i}") for i in reversed(range(len(sizes))))


def holes(n: int) -> Rows:
    """N / 2 holes, and then as many requests that fit none of them."""
    yield from (alloc(f"w{i}", 2 * MIB) for i in range(n))
    yield from (free(f"w{i}") for i in range(0, n, 2))
    yield from (alloc(f"x{i}", 22 * MIB) for i in range(n // 2))


def growing(n: int) -> Rows:
    """A cache that grows by being copied."""
    yield alloc("c0", MIB)
    for i in range(1, n):
        yield from (alloc(f"c{i}", MIB + i * 16384), free(f"c{i - 1}"))


def kernels(n: int, weights: int = 200, streams: int = 1) -> Rows:
    """Each kernel reads a random weight, and writes a temporary."""
    chance = random.Random(1)
    yield from (alloc(f"w{i}", 4 * MIB) for i in range(weights))
    for i in range(n):
        stream = i % streams
        yield from (alloc("t", 2 * MIB, stream), f"kernel,k,,{stream},0.0001")
        yield from (f"read,w{chance.randrange(weights)},,{stream},", f"write,t,,{stream},", free("t"))


def write_csv(path: Path, header: str, rows: Iterable[str]) -> None:
    path.write_text("\n".join([header, *rows, ""]))


def write_stacks(n: int, path: Path) -> None:
    """A snapshot of N requests, each with a stack and a segment of its own."""
    size = 12 * MIB
    history: list[dict[str, Any]] = []
    segments = []
    for i in range(n):
        frames = [{"filename": f"model/m{i}.py", "line": i, "name": f"f{i}"}]
        frames += [{"filename": "train.py", "line": line, "name": "main"} for line in range(5)]
        address = (1 << 40) + i * size
        for action in ("segment_alloc", "alloc"):
            history.append({"action": action, "addr": address, "size": size, "stream": 0, "frames": frames})
        block = {"address": address, "size": size, "requested_size": size, "state": "active_allocated"}
        segment = {"device": 0, "address": address, "stream": 0, "segment_type": "large", "segment_pool_id": (0, 0)}
        sizes = dict.fromkeys(("total_size", "allocated_size", "active_size", "requested_size"), size)
        segments.append(
            segment | sizes | {"is_expandable": False, "frames": [], "blocks": [block | {"frames": frames}]}
        )
    path.write_bytes(pickle.dumps({"segments": segments, "device_traces": [history]}))


def write_ranks(n: int, folder: Path) -> None:
    folder.mkdir()
    for rank in range(n):
        write_csv(folder / f"rank{rank}.csv", REQUESTS, churn(1000, 500, seed=rank))


def of_requests(rows: Callable[[int], Rows], least: int) -> Shape:
    return Shape(lambda n, path: write_csv(path, REQUESTS, rows(n)), least)


def of_kernels(rows: Callable[[int], Rows]) -> Shape:
    return Shape(lambda n, path: write_csv(path, KERNELS, rows(n)), 300, has_kernels=True)


SHAPES = {
    "events": of_requests(lambda n: churn(n // 2, 500), 2000),
    "live": of_requests(lambda n: churn(2 * n, n), 300),
    "streams": of_requests(lambda n: churn(10 * n, 2 * n, streams=n), 50),
    "newstreams": of_requests(new_streams, 300),
    "fewstreams": of_requests(lambda n: churn(n // 2, 500, streams=32), 2000),
    "streams_sync": of_requests(lambda n: churn(20 * n, 2 * n, streams=n, call=SYNC, every=2), 20),
    "streams_empty": of_requests(lambda n: churn(20 * n, 2 * n, streams=n, call=EMPTY_CACHE, every=2), 20),
    "pools": of_requests(lambda n: churn(10 * n, 2 * n, pools=n), 50),
    "empty": of_requests(lambda n: calls_among_live(n, EMPTY_CACHE), 300),
    "emptyfew": of_requests(lambda n: churn(5 * n, 300, call=EMPTY_CACHE, every=5), 100),
    "syncs": of_requests(lambda n: calls_among_live(n, SYNC), 300),
    "steps": of_requests(steps, 30),
    "nomarks": of_requests(lambda n: steps(n, marks=False), 30),
    "leak": of_requests(lambda n: steps(n, leaks=True), 30),
    "holes": of_requests(holes, 500),
    "growing": of_requests(growing, 500),
    "k_events": of_kernels(kernels),
    "k_live": of_kernels(lambda n: kernels(n, weights=n // 4)),
    "k_streams": of_kernels(lambda n: kernels(n, streams=n // 20)),
    "stacks": Shape(write_stacks, 1000, ".pickle"),
    "ranks": Shape(write_ranks, 1, ""),
}

if __name__ == "__main__":
    SHAPES[sys.argv[1]].write(int(sys.argv[2]), Path(sys.argv[3]))
