"""Seeded random CSV traces, in the form that the oracle reads."""

import math
import random


def random_trace(
    seed: int, events: int, most_live: int, streams: int = 1, largest: int = 64 << 20, empty_cache_share: float = 0
) -> str:
    """Sizes are log-uniform from 256 B to `largest`. Allocation and free are equally likely once half are live."""
    rng = random.Random(seed)
    rows = ["op,id,size,stream"]
    live: list[int] = []
    for event in range(events):
        if rng.random() < empty_cache_share:
            rows.append("empty_cache,,,")
        elif len(live) < most_live and rng.random() < (0.5 if len(live) * 2 > most_live else 0.8) or not live:
            size = round(math.exp(rng.uniform(math.log(256), math.log(largest))))
            rows.append(f"alloc,{event},{size},{rng.randrange(streams)}")
            live.append(event)
        else:
            index = rng.randrange(len(live))
            live[index], live[-1] = live[-1], live[index]
            rows.append(f"free,{live.pop()},,")
    return "\n".join(rows) + "\n"


def with_ties(trace: str, seed: int) -> str:
    """The same trace with sizes drawn from a few, near the allocator's thresholds, so that ties are common."""
    rng = random.Random(seed)
    edges = [512, 4096, 1 << 19, 1 << 20, 2 << 20, 5 << 20, 10 << 20, 19 << 20, 20 << 20, 40 << 20, 64 << 20, 130 << 20]
    sizes = [edge + rng.choice([0, 0, 0, 1, -1]) for edge in rng.sample(edges, 7)]
    rows = [row.split(",") for row in trace.splitlines()]
    return "".join(f"{op},{name},{rng.choice(sizes) if op == 'alloc' else size},{on}\n" for op, name, size, on in rows)
