"""What a file cannot support is not claimed: by `explain`, `advise`, `sweep` or the report."""

import json
import pickle
from pathlib import Path

from tests.analysis.advise.cases import EXPANDABLE, AdviceTest
from tests.support import snapshots
from tests.support.harness import CORPUS, FAULTS, MIB, RECORDINGS, needs_corpus, needs_recordings


class MemoryTest(AdviceTest):
    def all_refuse(self, trace: Path, *causes: str) -> None:
        for words in (["explain"], ["advise", "--capacity", "1GiB"], ["report", "-o", self.folder / "page.html"]):
            self.refused([*words, trace], trace.name, "_record_memory_history", *causes)
        self.assertIn(causes[0], self.mapsim("sweep", trace, "--capacity", "1GiB", status=2).stderr)

    def cpu_profile(self, size: int) -> Path:
        place = {"pid": 1, "tid": 1}
        events = [{"ph": "X", "cat": "cpu_op", "name": "aten::linear", "ts": 1, "dur": 9, **place}]
        for time, change in ((2, size), (3, -size)):
            totals = {"Bytes": change, "Total Allocated": max(change, 0), "Total Reserved": 0}
            arguments = {"Device Type": 0, "Device Id": -1, "Addr": 4096, **totals}
            events.append({"ph": "i", "name": "[memory]", "ts": time, "args": arguments, **place})
        return self.write("cpu.json", json.dumps({"schemaVersion": 1, "traceEvents": events}))

    def test_kernels_without_their_memory(self) -> None:
        self.all_refuse(FAULTS / "profile-without-gpu-memory-events.json", "none of its memory")

    @needs_recordings
    def test_a_real_profile_with_the_cpus_memory_alone(self) -> None:
        self.all_refuse(RECORDINGS / "cpu-memory-only.json.gz", "none of its memory")

    def test_fake_tensors_leave_only_scalars(self) -> None:
        self.all_refuse(self.cpu_profile(4), "FakeTensorMode")

    def test_a_cpus_tensors_promise_no_fit(self) -> None:
        advice = self.advise(self.cpu_profile(100 * MIB), "--capacity", "1GiB")
        self.assertEqual((advice["outcome"], advice["card"], advice["evidence"]["memory"]), ("may_fit", None, "cpu"))
        self.assertRegex(advice["verdict"], "^These are a CPU's tensors")

    def test_pinned_memory_needs_no_card(self) -> None:
        self.refused(["advise", FAULTS / "pinned-host-history.pickle", "--device", "cpu"], "pinned")

    def test_no_allocator_serves_managed_buffers(self) -> None:
        self.refused(["advise", self.write("a.csv", "op,id,size,kind\nalloc,a,90g,managed\n")], "managed", "--machine")


class ModelTest(AdviceTest):
    def recording(self, segment: int) -> Path:
        """PyTorch gives a request of 4 MiB a segment of 20."""
        history = [snapshots.entry("segment_alloc", 0, segment * MIB), snapshots.entry("alloc", 0, 4 * MIB)]
        return self.write("a.pickle", snapshots.snapshot([snapshots.segment(0, 4 * MIB, (4 - segment) * MIB)], history))

    def test_a_miss_comes_first_and_no_fit_is_promised(self) -> None:
        stock = self.advise(self.recording(20), "--capacity", "1GiB")
        self.assertEqual((stock["outcome"], stock["evidence"]["reproduced"]), ("fits", True))
        trace = self.recording(40)
        advice = self.advise(trace, "--capacity", "1GiB")
        self.assertEqual(
            (advice["outcome"], advice["card"], advice["evidence"]["reproduced"]), ("may_fit", None, False)
        )
        lead = "^The model misses this recording: it predicts a peak of 20.0 MiB reserved, where 40.0 MiB was recorded"
        self.assertRegex(advice["verdict"], lead)
        self.assertRegex(self.json("explain", trace, "--capacity", "1GiB")["verdict"], lead)
        self.assertNotIn("misses", self.json("explain", trace)["verdict"])
        self.assertIn("The model misses this recording", self.mapsim("sweep", trace).stdout)

    @needs_recordings
    def test_a_fork_of_pytorch(self) -> None:
        advice = self.advise(RECORDINGS / "modified-pytorch.pickle.gz", "--capacity", "2GiB")
        self.assertEqual(advice["outcome"], "may_fit")
        self.assertRegex(advice["verdict"], "^The model misses this recording.* 882 MiB was recorded")


class SettingsTest(AdviceTest):
    def has_no_expandable(self, trace: Path, reason: str) -> dict[str, str]:
        advice = self.advise(trace)
        self.assertEqual(advice["evidence"]["expandable_segments"], reason)
        self.assertEqual([row for row in advice["settings"] if "expandable" in row["allocator"]], [])
        return dict(advice)

    def test_expandable_segments_that_did_nothing(self) -> None:
        data = snapshots.load(FAULTS / "expandable-set-but-unsupported.pickle")
        for entry in data["device_traces"][0]:  # As on Linux, so that the settings alone must tell.
            for frame in entry["frames"]:
                frame["filename"] = "/work/job.py"
        for trace in (FAULTS / "expandable-set-but-unsupported.pickle", self.write("a.pickle", pickle.dumps(data))):
            advice = self.has_no_expandable(trace, "ignored")
            self.assertEqual((advice["torch_conf"], advice["outcome"]), ("max_split_size_mb:21", "setting_may_help"))
            self.assertIn("were set, but did nothing", advice["verdict"])
            self.assertIsNone(advice["estimate"])  # It failed on a line that no earlier step ran.

    def test_asking_for_what_the_build_lacks_changes_nothing(self) -> None:
        trace = FAULTS / "expandable-set-but-unsupported.pickle"
        self.assertEqual(self.advise(trace, "--allocator", EXPANDABLE)["outcome"], "setting_may_help")
        words = ["sweep", trace, "--vary", "expandable_segments=True,False", "--capacity", "2GiB"]
        self.assertEqual([row["place"] for row in self.json(*words, "--rank")], [None, 1])
        self.assertIn("lacks expandable segments", self.mapsim(*words).stdout)

    def test_a_setting_that_hides_failures_promises_no_fit(self) -> None:
        self.mapsim(
            "convert",
            self.trace("a=100 -a"),
            self.folder / "a.mtrace",
            "--allocator",
            "torch,throw_on_cudamalloc_oom:True",
        )
        self.assertEqual(self.advise(self.folder / "a.mtrace", "--capacity", "1GiB")["outcome"], "may_fit")

    @needs_corpus
    def test_windows_lacks_expandable_segments(self) -> None:
        for name in ("transformer-windows", "opt-zeroth-order"):
            self.has_no_expandable(CORPUS / f"snapshots/{name}.pickle.gz", "on_windows")

    def test_a_switch_in_mid_run(self) -> None:
        trace = FAULTS / "expandable-switched-off-then-oom.pickle"
        advice = self.advise(trace)
        self.assertEqual((advice["outcome"], advice["baseline"]["at_capacity"]), ("setting_may_help", None))
        self.assertEqual((advice["advised"]["allocator"], advice["advised"]["min_capacity"]), (EXPANDABLE, 720 * MIB))
        for verdict in (advice["verdict"], self.json("explain", trace)["verdict"]):
            self.assertIn("switched expandable segments off in mid-run", verdict)

    def test_flushes_are_a_reason_to_change(self) -> None:
        trace = FAULTS / "cache-flush-every-step.pickle"
        for words in ((), ("--capacity", "1GiB")):
            advice, found = self.advise(trace, *words), self.json("explain", trace, *words)
            self.assertEqual((advice["advised"]["allocator"], found["flushes"]), (EXPANDABLE, 11))
            self.assertIn("flushes its cache 11 times", advice["verdict"])
            self.assertRegex(found["verdict"], "^It did not run out, but only by flushing")
        self.assertEqual(self.advise(trace, "--capacity", "80GiB")["advised"]["allocator"], "torch")

    def test_no_setting_is_advised_that_fits_only_by_flushing_if_another_fits_without(self) -> None:
        # A split limit needs least, but then a, b and c cannot take each other's segments.
        advice = self.advise(self.trace("a=600 -a b=300 -b " * 6 + "k=16 c=600 -c"), "--capacity", "700MiB")
        self.assertRegex(advice["torch_conf"], "max_split_size_mb")
        self.assertEqual((advice["advised"]["allocator"], advice["advised"]["at_capacity"]["flushes"]), (EXPANDABLE, 0))
        self.assertRegex(advice["verdict"], r"needs only 616 MiB, but flushes its cache \d+ times")

    def test_a_threshold_without_a_fraction(self) -> None:
        words = [FAULTS / "gc-threshold-without-fraction.csv", "--capacity", "2GiB", "--allocator"]
        spec, note = "torch,garbage_collection_threshold:0.5", "does nothing without a memory fraction"
        for command in ("replay", "explain", "advise", "sweep"):
            self.assertIn(note, self.mapsim(command, *words, spec).stdout)
            self.assertNotIn(note, self.mapsim(command, *words, spec + ",per_process_memory_fraction:0.9").stdout)


class WorstRankTest(AdviceTest):
    def named(self, job: Path, *words: object) -> set[str]:
        return {Path(self.json(command, job, *words)["trace"]).stem for command in ("replay", "explain", "advise")}

    def test_every_command_names_the_rank_that_fails_first(self) -> None:
        self.assertEqual(self.named(FAULTS / "two-failing-ranks", "--capacity", "1GiB"), {"rank0"})
        (self.folder / "job").mkdir()
        for rank, script in enumerate(("a=100 b=100 c=5000", "a=900 b=900", "a=1000")):
            self.trace(script, f"job/rank{rank}.csv")
        self.assertEqual(self.named(self.folder / "job", "--capacity", "1GiB"), {"rank1"})
        self.assertEqual(self.named(self.folder / "job"), {"rank0"})

    @needs_recordings
    def test_by_the_clocks_of_a_real_job(self) -> None:
        job = RECORDINGS / "llama-8b-fsdp-oom"
        self.assertEqual(self.named(job) | {Path(self.json("info", job)["trace"]).stem}, {"rank2.pickle"})
        self.assertEqual(len(self.named(job, "--capacity", "30GiB")), 1)
