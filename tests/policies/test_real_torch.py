"""What the oracle cannot run, against PyTorch's own code: pools, graphs, switches, and failures that a job catches."""

import os
import pickle
from collections.abc import Iterator

from tests.support.harness import MIB, RELEASES, CommandTest, needs_oracle
from tests.support.torch_jobs import job_with_failures, job_with_pools, job_with_switches, real_snapshot

SEEDS = int(os.environ.get("MAPSIM_SEEDS", "8"))
EXPANDABLE = "expandable_segments:True"


def seeded_cards() -> Iterator[tuple[int, str, bool, int]]:
    """A seed, a release, whether addresses fall, and a capacity that the job fills."""
    for seed in range(3 * SEEDS):
        yield seed, RELEASES[seed % 3], seed // 3 % 2 == 0, (400 + seed * 106 % 500) * MIB


@needs_oracle
class RealTorchTest(CommandTest):
    def validates(self, script: list[str], release: str, conf: str, capacity: int, falling: bool) -> int:
        """Returns how many requests failed."""
        real = real_snapshot(script, release, conf, capacity, falling)
        actions = [record["action"] for record in real["device_traces"][0]]
        [found] = self.json("validate", self.write("real.pickle", pickle.dumps(real)))
        self.assertEqual(found["exact_addresses"], actions.count("alloc"))
        return actions.count("oom")

    def test_jobs_that_catch_their_failures(self) -> None:
        failures = 0
        for seed, release, falling, capacity in seeded_cards():
            conf = [EXPANDABLE, EXPANDABLE, f"{EXPANDABLE},max_split_size_mb:32", ""][seed % 4]
            with self.subTest(seed=seed):
                failures += self.validates(job_with_failures(seed), release, conf, capacity, falling)
        self.assertGreater(failures, 10 * SEEDS)

    def test_jobs_with_pools_and_graphs(self) -> None:
        for seed, release, falling, capacity in seeded_cards():
            with self.subTest(seed=seed):
                conf = ["", "", EXPANDABLE, "max_split_size_mb:40"][seed % 4]
                self.validates(job_with_pools(seed), release, conf, capacity, falling)

    def test_jobs_that_switch_expandable_segments(self) -> None:
        for seed, release, falling, capacity in seeded_cards():
            with self.subTest(seed=seed):
                starts_expandable = seed % 5 < 3
                script = job_with_switches(seed, starts_expandable)
                self.validates(script, release, EXPANDABLE if starts_expandable else "", capacity, falling)

    def test_a_replay_retries_in_a_pool_where_pytorch_did(self) -> None:
        """The pool is on a stream of its own, so only the history tells that it is no graph's."""
        for release, is_capture, fails in [("2.12.1", 0, True), ("2.16.0", 0, False), ("2.16.0", 1, True)]:
            script = [f"alloc 1 {60 * MIB} 0", "free 1", "pool 1 0", f"enter 1 {is_capture}", f"alloc 2 {70 * MIB} 9"]
            real = real_snapshot([*script, "leave 1"], release, capacity=100 * MIB)
            self.assertEqual(real["device_traces"][0][-1]["action"] == "oom", fails)
            result = self.json("replay", self.write("real.pickle", pickle.dumps(real)), "--capacity", 100 * MIB)
            self.assertEqual(result["oom"] is not None, fails)
