"""Small tensors are computed, large ones follow stated rules, and large weights cost nothing."""

import json
import struct

from tests.capture.dry_run.harness import JOBS, PYTHON, DryRunTest, needs_pytorch
from tests.support.harness import GIB, MIB


@needs_pytorch
class ValuesTest(DryRunTest):
    def test_small_tensors_equal_the_cpus_with_no_guess(self) -> None:
        answer = self.dry_run("plain.py", "small_values")
        self.assertEqual(self.said, {"wrong": [], "checked": 20})
        self.assertEqual([guess for guess in answer["guesses"] if "workspace" not in guess["what"]], [])

    def test_each_rule_for_large_tensors_is_listed_at_its_line(self) -> None:
        answer = self.dry_run("plain.py", "large_values")
        everything = 65536 * 8
        expected = {"routed": [16384] * 8, "selected": everything, "distinct": everything, "mean": 1}
        self.assertEqual(self.said, {**expected, "finite": True, "nan": False})
        for name, rule in {
            "routed": "evenly",
            "selected": "every element",
            "distinct": "all different",
            "mean": "as 1",
            "finite": "all()",
        }.items():
            self.assertIn(rule, self.guesses_at(answer, "plain.py", f"say({name}="))

    def test_random_numbers_follow_the_gpus_seed_and_leave_the_cpus_alone(self) -> None:
        answer = self.dry_run("plain.py", "random_numbers")
        self.assertEqual(self.said, {"cpu_is_undisturbed": True, "differ": True, "repeats": True})
        self.assertIn("random numbers", self.guesses_at(answer, "plain.py", "say(repeats="))

    def test_large_weights_are_neither_filled_nor_read(self) -> None:
        tensors = {
            f"{i}.weight": {"dtype": "F32", "shape": [16384, 16384], "data_offsets": [i * GIB, (i + 1) * GIB]}
            for i in range(4)
        }
        header = json.dumps(tensors).encode().ljust(1024)
        with self.write("model.safetensors", struct.pack("<Q", len(header)) + header).open("ab") as file:
            file.truncate(8 + len(header) + 4 * GIB)
        answer = self.dry_run("plain.py", "large_weights", "model")
        self.assertLess(self.said["rss"], 1.5 * GIB)
        self.assertAlmostEqual(self.said["share"], 0.5, delta=0.01)  # Data is no weight, and is drawn for real.
        self.assertEqual(answer["purposes"]["parameters"], 8 * 2 * (16384 * 16384 + 16384))

    def test_data_on_the_host_is_real_and_zeros_there_are_listed(self) -> None:
        answer = self.dry_run("plain.py", "host_values")
        self.assertEqual(
            self.said, {"features": MIB, "skipped": 0, "copied": MIB, "offloaded": 0, "entries": 2, "loaded": MIB}
        )
        lines = {self.line_of("plain.py", f"say({name}=") for name in ("skipped", "offloaded")}
        self.assertEqual({guess["line"] for guess in answer["guesses"] if "zeros" in guess["what"]}, lines)

    def test_a_seed_of_64_bits_can_be_read(self) -> None:
        self.dry_run("plain.py", "seeds")
        self.assertEqual(self.said, {"seed": 2**64 - 1})

    def test_a_call_that_has_no_answer_stops_the_job_with_its_name(self) -> None:
        for way, name in (("runtime", "cudaMallocPitch"), ("handle", "cublasGetAtomicsMode")):
            self.start(PYTHON, JOBS / "plain.py", "unanswered", way, status=2)
            self.assertIn(f"called {name} at {self.line_of('plain.py', name)}", self.output)
            self.assertEqual(self.said, {})
