"""The torch allocator against PyTorch's own code. MAPSIM_SEEDS sets how many traces each setting gets."""

import json
import os
import pickle
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tests.support import snapshots
from tests.support.harness import CORPUS, MIB, RELEASES, CommandTest, needs_corpus, needs_oracle, oracle
from tests.support.traces import random_trace, with_ties

SEEDS = int(os.environ.get("MAPSIM_SEEDS", "8"))
SETTINGS = [
    "",
    "expandable_segments:True",
    "max_split_size_mb:20",
    "max_split_size_mb:64",
    "max_split_size_mb:32,max_non_split_rounding_mb:100",
    "roundup_power2_divisions:4",
    "roundup_power2_divisions:[1:8,16:2,64:4,>:1]",
    "per_process_memory_fraction:0.7",
    "per_process_memory_fraction:0.9,garbage_collection_threshold:0.5",
    "garbage_collection_threshold:0.6",
    "per_process_memory_fraction:0.9,garbage_collection_threshold:0.7,max_split_size_mb:40",
    "expandable_segments:True,max_split_size_mb:64",
    "expandable_segments:True,roundup_power2_divisions:2",
    "expandable_segments:True,per_process_memory_fraction:0.8,garbage_collection_threshold:0.5",
]
# Keys that 2.10 lacks, with the releases that are tried for each.
LATE_SETTINGS = [
    ("large_segment_size_mb:32,expandable_segments:True", ["2.12.1", "2.16.0"]),
    ("throw_on_cudamalloc_oom:True,pinned_free_catch_all:True,max_split_size_mb:64", ["2.12.1", "2.16.0"]),
    (
        "expandable_segments:True,expandable_segments_reserve:0.3,expandable_segments_reserve_by_class:[a:1G]",
        ["2.16.0"],
    ),
]
FIGURES = ["events", "peak_requested", "peak_allocated", "peak_reserved", "final_reserved"]
CALLS = ["driver_allocs", "driver_frees"]


class Setup(NamedTuple):
    conf: str
    release: str = "2.10.0"
    falling: bool = False

    def oracle(self, trace: Path, capacity: int | None, history: bool = False) -> Any:
        return oracle(trace, self.conf, capacity, history, self.release, self.falling)


def setups(conf: str, releases: list[str] = RELEASES) -> list[Setup]:
    return [Setup(conf, release, falling) for falling in (True, False) for release in releases]


def seeded_setups() -> Iterator[tuple[int, Setup]]:
    """The seeds of a setting take the releases and address orders in turn, so six seeds meet them all."""
    for number, (conf, releases) in enumerate([(conf, RELEASES) for conf in SETTINGS] + LATE_SETTINGS):
        each = setups(conf, releases)
        for seed in range(number * SEEDS, (number + 1) * SEEDS):
            yield seed, each[seed % len(each)]


@needs_oracle
class OracleTest(CommandTest):
    def case(self, seed: int) -> tuple[Path, int | None]:
        """A trace, and a capacity that is unlimited, enough after retries, or too small."""
        rng = random.Random(seed)
        text = random_trace(seed, 1500, rng.choice([12, 40, 150]), 1 + seed % 4, 200 * MIB, rng.choice([0, 0.01]))
        trace = self.write("trace.csv", with_ties(text, seed) if rng.random() < 0.4 else text)
        factor = [None, 1.1, 1.3, 1.6, 2.2][seed % 5]
        return trace, None if factor is None else int(self.json("info", trace)["peak_requested"] * factor)

    def agree(self, trace: Path, setup: Setup, capacity: int | None) -> bool:
        real = setup.oracle(trace, capacity)
        words = ["--allocator", f"torch,{setup.conf},release:{setup.release}"]
        words += ["--addresses", "falling" if setup.falling else "rising"]
        ours = self.json("replay", trace, *words, *([] if capacity is None else ["--capacity", capacity]))
        self.assertEqual(ours["oom"] and ours["oom"]["event"], real["events"] if real["oom"] else None)
        if real["peak_reserved"] > ours["peak_reserved"] and "expandable" in setup.conf and capacity is not None:
            # PyTorch also counts pages that a retry maps and unmaps again; mapsim reads peaks after each event.
            real["peak_reserved"] = peak_after_events(setup.oracle(trace, capacity, history=True)["device_traces"][0])
        self.assertEqual({key: ours[key] for key in FIGURES + CALLS}, {key: real[key] for key in FIGURES + CALLS})
        return bool(real["oom"])

    def test_peaks_calls_and_failures_agree_for_each_setting(self) -> None:
        failures = []
        for seed, setup in seeded_setups():
            with self.subTest(setup, seed=seed):
                trace, capacity = self.case(seed)
                failures.append(self.agree(trace, setup, capacity))
        self.assertEqual(set(failures), {True, False})

    def test_every_address_agrees_from_the_start_and_nearly_always_from_mid_run(self) -> None:
        cut_is_exact = {}
        for seed, setup in seeded_setups():
            with self.subTest(setup, seed=seed):
                real, words = self.history(setup, seed)
                self.assertTrue(self.is_exact(real, words))
                # No snapshot has the ages that garbage collection goes by, and these lack the bounds of their ranges.
                if "garbage" not in setup.conf and "reserve" not in setup.conf and 2 * (seed % SEEDS) < SEEDS:
                    cut_is_exact[seed] = self.is_exact(cut_short(real, seed), words)
                    self.assertTrue(cut_is_exact[seed] or setup.release != "2.10.0")
        missed = [seed for seed, is_exact in cut_is_exact.items() if not is_exact]
        if missed:
            print(f"{len(missed)} of {len(cut_is_exact)} cut histories differ: seeds {missed}")
        self.assertLessEqual(len(missed), len(cut_is_exact) // 50)

    def test_a_range_may_stay_empty_and_a_cut_may_follow_a_requests_new_pages(self) -> None:
        for seed in (1117, 1136, 1312, 1328):
            for setup in setups("expandable_segments:True,max_split_size_mb:64"):
                with self.subTest(setup, seed=seed):
                    real, words = self.history(setup, seed)
                    self.assertTrue(self.is_exact(real, words))
                    self.assertTrue(self.is_exact(cut_short(real, seed), words))

    def test_a_history_under_a_split_limit_needs_no_stacks(self) -> None:
        each = setups("max_split_size_mb:64") + setups("max_split_size_mb:32,max_non_split_rounding_mb:64")
        for seed in range(2 * SEEDS):
            setup = each[seed % len(each)]
            with self.subTest(setup, seed=seed):
                real = setup.oracle(*self.case(seed), history=True)
                real["allocator_settings"] = {"PYTORCH_CUDA_ALLOC_CONF": setup.conf}
                self.assertTrue(self.is_exact(real, []))

    def history(self, setup: Setup, seed: int) -> tuple[snapshots.Record, list[object]]:
        """A snapshot that does not say which release made it, and the flags that `validate` needs for it."""
        trace, capacity = self.case(seed)
        real = setup.oracle(trace, capacity, history=True)
        real["allocator_settings"] = {"PYTORCH_CUDA_ALLOC_CONF": setup.conf}
        snapshots.with_stacks(real["device_traces"][0], trace.read_text())
        return real, ["--capacity", capacity or 1 << 40] if "fraction" in setup.conf else []

    def is_exact(self, real: snapshots.Record, words: list[object]) -> bool:
        done = self.mapsim("validate", self.write("real.pickle", pickle.dumps(real)), *words, "--json", status=None)
        [found] = json.loads(done.stdout)
        allocations = sum(record["action"] == "alloc" for record in real["device_traces"][0])
        return done.returncode == 0 and found["exact_addresses"] == allocations

    def test_every_command_uses_the_release_that_a_history_fits(self) -> None:
        trace = self.write("trace.csv", with_ties(random_trace(5, 1500, 150), 5))
        real = oracle(trace, history=True, release="2.12.1")
        path = self.write("real.pickle", pickle.dumps(real))
        conf = "roundup_power2_divisions:4"
        peaks = [oracle(trace, setting, release="2.12.1")["peak_reserved"] for setting in ("", conf)]
        self.assertNotEqual(peaks[0], oracle(trace)["peak_reserved"])
        self.assertNotEqual(peaks[1], oracle(trace, conf)["peak_reserved"])

        self.mapsim("convert", path, self.folder / "a.mtrace")
        self.mapsim("convert", self.folder / "a.mtrace", self.folder / "b.pickle")
        for copy in (path, self.folder / "a.mtrace", self.folder / "b.pickle"):
            self.assertEqual(self.json("replay", copy)["peak_reserved"], peaks[0])
            self.assertEqual(self.json("replay", copy, "--allocator", f"torch,{conf}")["peak_reserved"], peaks[1])
        named = self.json("replay", path, "--allocator", "torch,release:2.10")
        self.assertEqual(named["peak_reserved"], oracle(trace)["peak_reserved"])
        rows = self.json("sweep", path, "--allocator", "torch", "--allocator", f"torch,{conf}")
        self.assertEqual([row["peak_reserved"] for row in rows], peaks)

        advice = self.json("advise", path, "--try", "torch,expandable_segments:True,expandable_segments_reserve:0.9")
        of_torch = [row for row in advice["settings"] if row["allocator"].startswith("torch")]
        [too_new] = [row for row in of_torch if "reserve" in row["allocator"]]
        self.assertIsNone(too_new["torch_conf"])
        for row in of_torch:
            if row is not too_new:
                self.assertIn("release:2.12", row["allocator"])
                self.assertNotIn("release", row["torch_conf"])

    @needs_corpus
    def test_real_requests_agree_under_other_settings(self) -> None:
        for recording in sorted(CORPUS.glob("requests/*.csv.gz")):
            trace = self.folder / "trace.csv"
            self.mapsim("convert", recording, trace)
            tight = int(self.json("info", trace)["peak_requested"] * 1.06)
            for conf, capacity in [("", tight), (SETTINGS[1], None), (SETTINGS[1], tight), (SETTINGS[3], None)]:
                with self.subTest(trace=recording.name, conf=conf, capacity=capacity):
                    self.agree(trace, Setup(conf), capacity)


def cut_short(real: snapshots.Record, seed: int) -> snapshots.Record:
    """As if the ring had dropped up to half of the history."""
    [history] = real["device_traces"]
    return {**real, "device_traces": [history[random.Random(seed).randrange(len(history) // 2 + 1) :]]}


def peak_after_events(history: list[snapshots.Record]) -> int:
    peak = reserved = 0
    for record in history:
        reserved += record["size"] * {"segment_map": 1, "segment_unmap": -1}.get(record["action"], 0)
        if record["action"] in ("alloc", "oom"):
            peak = max(peak, reserved)
    return peak
