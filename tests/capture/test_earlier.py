"""A capture into the folder of an earlier one."""

import sys
from pathlib import Path

from tests.capture.harness import FRAMEWORKS, CaptureTest


class EarlierTest(CaptureTest):
    def job(self, tensors: int) -> Path:
        return self.write("job.py", f"import torch\nfor _ in range({tensors}): torch.allocate()")

    def launch(self, ranks: int, tensors: int) -> str:
        """As torchrun does, under one capture. Returns what was said."""
        script = "; ".join(f"RANK={rank} {sys.executable} {self.job(tensors)}" for rank in range(ranks))
        return self.capture("sh", "-c", script, PYTHONPATH=FRAMEWORKS).stderr

    def allocations(self, job: Path) -> list[int]:
        return [rank["allocations"] for rank in self.json("info", job)["ranks"]]

    def test_a_smaller_job_moves_the_earlier_one_aside(self) -> None:
        self.launch(4, tensors=1)
        self.assertNotIn("earlier", self.launch(4, tensors=2))
        notes = self.write("run.mtrace/notes.txt", "mine")
        self.assertIn("run.mtrace.old", self.launch(2, tensors=3))
        self.assertEqual(self.allocations(self.trace), [3, 3])
        self.assertEqual(self.allocations(self.folder / "run.mtrace.old"), [2, 2, 2, 2])
        self.assertEqual(notes.read_text(), "mine")

    def test_inside_a_launcher_only_the_ranks_that_the_job_lacks_move(self) -> None:
        self.launch(4, tensors=1)
        for rank in (1, 0):
            place = {"OMPI_COMM_WORLD_RANK": rank, "WORLD_SIZE": 2, "PYTHONPATH": FRAMEWORKS}
            self.capture(sys.executable, self.job(2), flags=(), status=0, **place)
        self.assertEqual(self.allocations(self.trace), [2, 2])
        self.assertEqual([rank["rank"] for rank in self.json("info", f"{self.trace}.old")["ranks"]], [2, 3])

    def test_a_job_that_records_nothing_leaves_the_earlier_one(self) -> None:
        self.launch(2, tensors=1)
        self.capture("true")
        self.assertEqual(self.allocations(self.trace), [1, 1])

    def test_files_that_no_capture_wrote_are_left(self) -> None:
        self.trace.mkdir()
        stranger = self.trace / "old-rank5.mtrace"
        self.mapsim("generate", "scan", "-o", stranger)
        self.assertIn("old-rank5.mtrace is not of this run", self.launch(2, tensors=1))
        self.assertTrue(stranger.exists())
        self.write("run.mtrace/rank1.mtrace", "mine")
        self.refused(["capture", "-o", self.trace, "--", "echo", "ran"], "rank1.mtrace", "--force")

    def test_only_a_capture_replaces_a_capture(self) -> None:
        for tensors in (1, 2):
            self.capture(sys.executable, self.job(tensors), PYTHONPATH=FRAMEWORKS)
        self.refused(["generate", "scan", "-o", self.trace], "a captured recording")
        self.assertEqual(self.json("info", self.trace)["allocations"], 2)
