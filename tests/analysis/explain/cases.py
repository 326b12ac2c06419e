"""What the tests of `explain` share."""

import pickle
from pathlib import Path
from typing import Any

from tests.analysis.advise.cases import csv_of
from tests.support.harness import MIB, CommandTest
from tests.support.snapshots import entry, freed

EXPANDABLE = ("--allocator", "torch,expandable_segments:True")


def mib(record: Any, *keys: str) -> list[float]:
    return [record[key] / MIB for key in keys]


def pins(found: Any) -> dict[str, float]:
    return {pinner["id"]: pinner["pinned"] / MIB for pinner in found["pinners"]}


def layered(batch: float) -> list[str]:
    """One step of four layers, with the gradients freed at its end."""
    script = f"x={batch} "
    script += (
        "".join(f"t={9 * batch} a{i}={3 * batch} -t c{i}={5 * batch} " for i in range(4)) + f"loss={20 * batch} -loss "
    )
    script += "".join(f"u={7 * batch} g{i}=50 -c{i} -a{i} -u " for i in reversed(range(4)))
    return (script + "v=50 -v -g0 -g1 -g2 -g3 -x").split()


class ExplainTest(CommandTest):
    def failed(self, words: list[str], stacks: bool = False) -> Path:
        """A snapshot of a run on a full card. Its request that ends in `!` is refused. Each name has its own line."""
        live: dict[str, tuple[int, int]] = {}
        history: list[dict[str, Any]] = []
        for at, word in enumerate(words):
            name, _, amount = word.strip("-!").partition("=")
            if word.startswith("-"):
                history += freed(*live.pop(name))
                continue
            address, size = at << 32, int(float(amount) * MIB)
            frames = [{"filename": "/home/me/train.py", "line": ord(name[0]), "name": "main"}] if stacks else []
            if word.endswith("!"):
                history.append({"action": "oom", "size": size, "device_free": 0, "stream": 0, "frames": frames})
            else:
                live[name] = address, size
                history.append(entry("alloc", address, size) | {"frames": frames})
        return self.write("failed.pickle", pickle.dumps({"segments": [], "device_traces": [history]}))

    def trace(self, script: str, name: str = "trace.csv") -> Path:
        return self.write(name, csv_of(script))

    def explain(self, trace: Path | str, *words: object) -> Any:
        """Every answer must add up."""
        found = self.json("explain", trace, *words)
        self.assertEqual(sum(holder["size"] for holder in found["holders"]), found["requested"])
        self.assertEqual(sum(found["purposes"].values()), found["requested"])
        for purpose, size in found["purposes"].items():
            self.assertEqual(sum(row["size"] for row in found["holders"] if row["purpose"] == purpose), size, purpose)
        self.assertEqual(sum(found["unused"].values()), found["reserved"] - found["requested"])
        self.assertEqual(sum(stream["size"] for stream in found["stranded"]), found["unused"]["stranded"])
        self.assertLessEqual(max(found["largest_free"], *found["unused"].values()), found["reserved"])
        for key, order in (("holders", "size"), ("pinners", "pinned"), ("stranded", "size")):
            sizes = [row[order] for row in found[key]]
            self.assertEqual(sizes, sorted(sizes, reverse=True))
        return found

    def script(self, script: str, *words: object) -> Any:
        return self.explain(self.trace(script), *words)
