"""What explain makes of a pasted out-of-memory message or memory_summary(). Each case is worked by hand."""

import subprocess
import textwrap
from typing import Any

from tests.support.harness import COMMAND, FAULTS, GIB, MIB, CommandTest

MESSAGE = (FAULTS / "oom-message.txt").read_text()
SUMMARY = (FAULTS / "memory-summary.txt").read_text()
OLD = "CUDA out of memory. Tried to allocate {} (GPU 1; 8.00 GiB total capacity; 4.00 GiB already allocated; {})"


class FiguresTest(CommandTest):
    def explained(self, text: str | bytes) -> Any:
        return self.json("explain", self.write("pasted.txt", text))

    def test_a_message_however_it_was_pasted(self) -> None:
        """14.10 GiB live and 3 more is 17.10, in 14.10 + 7.70 + 1.20 = 23.00 of room."""
        framed = textwrap.fill(MESSAGE, 30, subsequent_indent="[rank3]: \u2502 ")
        after_cut = "Tried to allocate 1.00 GiB. GPU \n" + MESSAGE
        log = "step 1\b loss 2.5\n" * 10_000 + "[rank0]: " + MESSAGE + MESSAGE.replace("3.00", "9.00")
        for text in (MESSAGE, framed, after_cut, MESSAGE.replace("capacity", "capacty").encode("utf-16"), log):
            found = self.explained(text)
            self.assertEqual((found["state"], found["device"], found["failed_size"]), ("fragmented", 0, 3 * GIB))
            self.assertAlmostEqual(found["reserved"] / GIB, 21.8)
            self.assertIn("at most 5.90 GiB to spare", found["verdict"])
            self.assertIn("_record_memory_history()", found["verdict"])
        self.assertIn("2 such messages; this one is from line 10001", found["verdict"])

    def test_each_verdict(self) -> None:
        for request, rest, state, words in (
            ("3.00 GiB", "1.00 GiB free; 5.00 GiB reserved in total by PyTorch", "full", "at least 1022 MiB less"),
            ("3.00 GiB", "0 bytes free; 1.00 GiB cached", "full", "3.00 GiB of the card's 8.00 GiB was held outside"),
            ("2.00 GiB", "512.00 MiB free; 7.00 GiB reserved in total", "fragmented", "at most 1.50 GiB to spare"),
            ("2.00 GiB", "3.00 GiB free; 5.00 GiB allowed; 4.50 GiB reserved in total", "limited", "process 5.00 GiB"),
            ("2.00 GiB", "3.00 GiB free; 4.50 GiB reserved in total", None, "The driver had enough left"),
            ("2.00 GiB", "1.00 GiB free; 5.00 GiB reserved in total", None, "full, or within"),
            ("20.00 MiB", "3.00 MiB free; 10.00 MiB cached", None, "full, or within 17."),  # The tensor may have 1 MiB.
            ("2.00 GiB", "", None, "paste all of the message"),
            ("9.00 GiB", "", "full", "more than the card's 8.00 GiB"),
        ):
            with self.subTest(words):
                found = self.explained(OLD.format(request, rest))
                self.assertEqual((found["state"], found["device"]), (state, 1))
                self.assertIn(words, found["verdict"])

    def test_private_pools_may_hold_idle_bytes(self) -> None:
        tight = MESSAGE.replace("7.70 GiB", "1.00 GiB")
        self.assertEqual(self.explained(tight)["state"], "full")
        pooled = tight.replace(
            "PyTorch, and", "PyTorch, with 2.00 GiB allocated in private pools (e.g., CUDA Graphs), and"
        )
        self.assertIsNone(self.explained(pooled)["state"])

    def test_a_summary_claims_no_cause(self) -> None:
        for text in (SUMMARY, SUMMARY.replace(" MiB", " MB"), SUMMARY.replace("\n", "\\n")):
            found = self.explained(text)
            figures = [found[key] // MIB for key in ("allocated", "peak_allocated", "reserved", "non_releasable")]
            self.assertEqual(figures, [14438, 15000, 22324, 7886])
            self.assertEqual((found["state"], found["failures"], found["retries"]), (None, 1, 4))
            self.assertIn("saved more than 7.23 GiB", found["verdict"])  # 22,400 - 15,000 MiB

    def test_a_pipe_works_and_a_what_if_does_not(self) -> None:
        printed = subprocess.check_output([COMMAND, "explain", "/dev/stdin"], input=MESSAGE, text=True)
        self.assertTrue(printed.startswith("Memory was fragmented."))
        self.refused(["explain", FAULTS / "oom-message.txt", "--capacity", "40GiB"], "--capacity needs a trace")
