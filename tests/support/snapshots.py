"""Snapshots as Python data: small ones written by hand, and helpers to load and change real ones."""

import gzip
import pickle
from pathlib import Path
from typing import Any

BASE = 0x7F0000000000
Record = dict[str, Any]


def load(path: Path) -> Any:
    """Only for files that the tests trust: the corpus, and mapsim's own output."""
    data = path.read_bytes()
    return pickle.loads(gzip.decompress(data) if path.suffix == ".gz" else data)


def stack(name: str) -> list[Record]:
    return [{"filename": "train.py", "line": 7, "name": name}]


def entry(action: str, offset: int, size: int, **more: Any) -> Record:
    return {"action": action, "addr": BASE + offset, "size": size, "stream": 0, **more}


def freed(offset: int, size: int, **more: Any) -> list[Record]:
    return [entry("free_requested", offset, size, **more), entry("free_completed", offset, size, **more)]


def segment(offset: int, *blocks: int, **more: Any) -> Record:
    """Each block is a size: positive if it is in use, negative if it is free."""
    address = BASE + offset
    records = []
    for size in blocks:
        state = "active_allocated" if size > 0 else "inactive"
        records.append({"address": address, "size": abs(size), "requested_size": abs(size), "state": state})
        address += abs(size)
    total = address - BASE - offset
    kind = "small" if total == 2 << 20 else "large"
    return {
        "device": 0,
        "address": BASE + offset,
        "total_size": total,
        "stream": 0,
        "segment_type": kind,
        "blocks": records,
        **more,
    }


def snapshot(segments: list[Record], history: list[Record], protocol: int = 4, **more: Any) -> bytes:
    return pickle.dumps({"segments": segments, "device_traces": [history], **more}, protocol)


def with_stacks(history: list[Record], csv: str) -> None:
    """Gives the oracle's stackless history the stacks that PyTorch would, so that a retry can be told from empty_cache.

    Releases are an empty_cache if the CSV has one between the same two allocations or frees.
    """
    emptied = [False]
    for row in csv.splitlines()[1:]:
        if row.startswith("empty_cache"):
            emptied[-1] = True
        else:
            emptied.append(False)
    done, frames = 0, stack("forward")
    for record in history:
        if record["action"] in ("segment_alloc", "segment_map"):
            emptied[done] = False
        releases = record["action"] in ("segment_free", "segment_unmap")
        record["frames"] = stack("empty_cache") if releases and emptied[done] else frames
        if record["action"] in ("alloc", "free_completed"):
            done, frames = done + 1, stack("forward")
