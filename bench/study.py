"""How much HBM can CXL replace? It prints the tables of docs/cxl-study.md, and redraws its plots:  ./dev study

A figure is that of the steady state: a longer run less a shorter one, so that filling the tables does not count.
"""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt

from bench.measuring import answer
from tests.support.harness import ROOT

LIMIT = 1.10
SHARES = [0.01, 0.02, 0.05, *(i / 20 for i in range(2, 20)), 0.98, 1.0]
WORKLOADS = {
    "transformer": (
        "gen:transformer,layers:32,width:2560,batch:16,sequence:2048,precision:mixed,recompute:True,gelu:fused,optimizer:fused,steps:{}",
        4,
        7,
    ),
    "dlrm": ("gen:dlrm,embeddings:72GiB,steps:{}", 100, 200),
    "graph": ("gen:graph,scale:14,magnify:20000,rounds:{}", 0, 4),
}
POLICIES = {
    "first-touch": (),
    "profile-guided (offline)": ("--placement", "profile-guided"),
    "hotness": ("--migration", "hotness"),
    "prefetch": ("--migration", "prefetch"),
}
STYLES = (("#0072B2", "o"), ("#E69F00", "s"), ("#009E73", "^"), ("#CC79A7", "D"))
NO_HOST = ("memory.host.capacity=1B", "memory.host.latency=1ms", "processor.gpu.driver.context=0")


class Cost(NamedTuple):
    seconds: float
    joules: float
    dollars: float
    price: float


def replay(trace: Path, *flags: str) -> Any:
    return answer("replay", trace, "--allocator", "torch,expandable_segments:True", *flags)


def cost_of(traces: list[Path], hbm: int, cxl: int, policy: tuple[str, ...]) -> Cost:
    changes = (*NO_HOST, f"memory.hbm.capacity={hbm}B", f"memory.cxl.capacity={cxl}B")
    runs = [replay(trace, "--machine", "h100-cxl", *policy, *(f"--set={key}" for key in changes)) for trace in traces]
    assert not any(run["oom"] for run in runs)
    seconds, joules, dollars = (
        runs[-1][key] - sum(run[key] for run in runs[:-1]) for key in ("seconds", "joules", "cost")
    )
    return Cost(seconds, joules, dollars, runs[-1]["price"])


def study(name: str, folder: Path, axes: Any) -> Iterator[str]:
    spec, *lengths = WORKLOADS[name]
    traces = [folder / f"{name}-{length}.mtrace" for length in lengths if length]
    for trace, length in zip(traces, filter(None, lengths), strict=True):
        answer("convert", spec.format(length), trace)
    peak = replay(traces[-1])["peak_reserved"]

    def at(share: float, policy: tuple[str, ...]) -> Cost:
        return cost_of(traces, int(peak * share) + (2 << 20), int(peak * (1 - share)) + (64 << 20), policy)

    base = at(1, ())
    for (label, policy), (colour, marker) in zip(POLICIES.items(), STYLES, strict=True):
        with ThreadPoolExecutor() as pool:
            costs = list(pool.map(at, SHARES, [policy] * len(SHARES)))
        slowdowns = [cost.seconds / base.seconds for cost in costs]
        axes.plot(
            [100 * (1 - share) for share in SHARES], slowdowns, color=colour, marker=marker, markersize=3, label=label
        )
        index = min((i for i in range(len(SHARES)) if max(slowdowns[i:]) < LIMIT), default=len(SHARES) - 1)
        moved, cost = 1 - SHARES[index], costs[index]
        changes = " | ".join(f"{ours / theirs - 1:+.1%}" for ours, theirs in zip(cost[:3], base[:3], strict=True))
        replaced = f"{moved:.0%}, {moved * peak / 1e9:.1f} GB"
        yield f"| `{name}` | {label} | {replaced} | {changes} | {base.price - cost.price:,.0f} |"
    axes.axhline(LIMIT, color="grey", linestyle="--", linewidth=1)
    axes.set(title=f"{name}, {peak / 1e9:.0f} GB", xlabel="HBM replaced by CXL (%)", yscale="log", ylim=(0.9, 120))
    axes.set_yticks([1, 2, 5, 10, 20, 50, 100], labels=["1", "2", "5", "10", "20", "50", "100"])


def main() -> None:
    plt.switch_backend("svg")
    plt.rcParams.update({"svg.hashsalt": "mapsim", "svg.fonttype": "none", "font.size": 9})
    figure, panels = plt.subplots(1, len(WORKLOADS), figsize=(10, 3.4), sharey=True, layout="constrained")
    print("| workload | policy | HBM replaced | time | energy | cost of the run | saved on the machine, USD |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name, axes in zip(WORKLOADS, panels, strict=True):
            print(*study(name, Path(folder), axes), sep="\n", flush=True)
    panels[0].set_ylabel("time, as a multiple of all in HBM")
    panels[1].legend(loc="center")
    figure.savefig(ROOT / "docs/cxl-study.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
