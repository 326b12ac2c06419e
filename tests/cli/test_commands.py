"""The commands' flags, keys and exit statuses, which scripts rely on."""

import os
import pty
import subprocess

from tests.support.harness import COMMAND, MIB, ROOT, CommandTest

TRACE = "op,id,size\nalloc,a,600MiB\nfree,a\nalloc,b,16MiB\nalloc,c,600MiB\n"


class CommandsTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.trace = self.write('tr"âce.csv', TRACE)

    def test_replay_prints_the_documented_keys(self) -> None:
        result = self.json("replay", self.trace, "--capacity", "1g")
        expected = {
            "trace": str(self.trace),
            "allocator": "torch",
            "events": 3,
            "allocations": 2,
            "peak_requested": 600 * MIB,
            "peak_allocated": 600 * MIB,
            "peak_reserved": 600 * MIB,
            "final_reserved": 600 * MIB,
            "fragmentation": 0,
            "driver_allocs": 1,
            "driver_frees": 0,
            "oom": {"event": 3, "size": 600 * MIB},
        }
        self.assertEqual({key: result[key] for key in expected}, expected)
        self.assertAlmostEqual(result["driver_seconds"], (62 + 90 + 2 * 62) * 1e-6)  # One success, two refusals.
        self.assertGreater(min(result["load_seconds"], result["replay_seconds"]), 0)

    def test_info_prints_the_documented_keys(self) -> None:
        info = self.json("info", self.trace)
        expected = {"format": "csv", "events": 4, "allocations": 3, "peak_requested": 616 * MIB, "kernels": 0}
        self.assertEqual({key: info[key] for key in expected}, expected)

    def test_several_allocators_give_a_row_each(self) -> None:
        rows = self.json("replay", self.trace, "--allocator=torch", "--allocator", "torch,max_split_size_mb=128")
        self.assertEqual([row["peak_reserved"] for row in rows], [1200 * MIB, 616 * MIB])
        self.assertAlmostEqual(rows[0]["fragmentation"], 1 - 616 / 1200)

    def test_the_log_has_blocks_and_driver_calls(self) -> None:
        trace, log = self.write("a.csv", "op,id,size\nalloc,a,3MiB\nfree,a\nempty_cache\n"), self.folder / "log.csv"
        self.mapsim("replay", trace, "--allocator", "torch,expandable_segments:True", "--log", log)
        at, page, block = 1 << 44, 20 * MIB, 3 * MIB
        expected = [
            "op,id,address,size",
            f"cuMemCreate,1,0,{page}",
            f"cuMemMap,1,{at},{page}",
            f"cuMemSetAccess,1,{at},{page}",
            f"alloc,a,{at},{block}",
            f"free,a,{at},{block}",
            f"cuMemUnmap,1,{at},{page}",
            f"cuMemRelease,1,0,{page}",
        ]
        self.assertEqual(log.read_text().splitlines(), expected)

    def test_list_reads_the_registry(self) -> None:
        allocators = {item["name"]: item for item in self.json("list", "allocators")}
        self.assertLessEqual({"torch", "cuda-malloc", "best-fit"}, allocators.keys())
        self.assertEqual(allocators["best-fit"]["parameters"][0]["default"], 32 * MIB)
        self.assertIn("mtrace", self.mapsim("list").stdout)

    def test_bad_usage_lists_what_is_known(self) -> None:
        self.refused(["replay", self.trace, "--allocator", "tourch"], "'tourch'", "best-fit, bfc, ", ", torch")
        self.refused(["replay", self.trace, "--allocator", "torch,max_split:1"], "'max_split'", "max_split_size_mb")
        self.refused(["replay", self.trace, "--capacity", "lots"], "--capacity", "not a size")
        self.refused(["replay", self.trace, "--capacity", "1g", "--capacity", "2g"], "twice")
        self.refused(["replay", self.trace, "--cap", "1g"], "--capacity")
        self.refused(["replay", self.trace, "--device", "3"], "device 3", "one of: 0")
        self.refused(["replay"], "TRACE")
        self.refused(["play"], "replay")
        self.refused(["list", "things"], "allocators, formats")
        self.refused(["validate", self.trace], "no recorded addresses")

    def test_validate_goes_on_after_a_bad_file(self) -> None:
        self.mapsim("convert", self.trace, self.folder / "a.pickle")
        [found] = self.json("validate", self.folder / "absent", self.folder / "a.pickle", status=2)
        self.assertEqual((found["allocations"], found["exact_addresses"], found["first_difference"]), (3, 3, None))

    def test_a_log_on_standard_output_leaves_the_rest_of_its_file(self) -> None:
        trace = self.write("one.csv", "op,id,size\nalloc,a,1\n")
        for name in ("/dev/stdout", "/dev/fd/1"):
            with self.write("all.txt", "earlier\n").open("a") as output:
                subprocess.run([COMMAND, "replay", trace, "--log", name], stdout=output, check=True)
            self.assertRegex(
                (self.folder / "all.txt").read_text(), r"(?s)^earlier\nop,id,address,size\n.*peak reserved"
            )

    def test_a_dash_is_refused_as_the_name_of_a_file(self) -> None:
        for line in ("report -o", "plan -o", "sweep -o", "replay --log", "replay --parts-log"):
            command, flag = line.split()
            self.refused([command, self.trace, flag, "-"], "'-' is no standard stream", "/dev/stdout")
        self.assertIn("id,lower,upper,size,", self.mapsim("plan", self.trace, "-o", "/dev/stdout").stdout)

    def test_slow_work_shows_a_progress_bar_on_a_terminal(self) -> None:
        """A log that goes to a pipe holds the replay up until the test reads it."""
        trace = self.write("long.csv", "op,id,size\n" + "alloc,a,1\nfree,a\n" * 200_000)
        screen, terminal = pty.openpty()
        words = [str(COMMAND), "replay", str(trace), "--log", "/dev/stdout"]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=terminal) as job:
            assert job.stdout is not None
            job.stdout.read(1)
            self.assertRaises(subprocess.TimeoutExpired, job.wait, 0.4)
            job.stdout.read()
        os.close(terminal)
        self.assertRegex(os.read(screen, 1 << 16).decode(), r"replaying \[#+ *\] +\d+%")
        os.close(screen)
        self.assertEqual(self.mapsim("replay", trace).stderr, "")

    def test_the_readme_shows_the_output_of_the_demo(self) -> None:
        environment = {**os.environ, "MAPSIM": str(COMMAND)}
        demo = subprocess.run([ROOT / "examples/demo"], env=environment, capture_output=True, text=True, check=True)
        self.assertIn("peak reserved", demo.stdout)
        self.assertIn(demo.stdout, (ROOT / "README.md").read_text())
