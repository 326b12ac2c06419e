"""The stored rows: what a file keeps, and what a sweep does with one that is there."""

import csv
import io
import os
import subprocess
from pathlib import Path

from tests.support.harness import COMMAND, FAULTS
from tests.support.sweeps import SweepTest, table_of

V1 = Path(__file__).with_name("v1-results.csv")


class ResultsTest(SweepTest):
    def setUp(self) -> None:
        super().setUp()
        self.out = self.folder / "results.csv"
        self.words: list[object] = [
            self.trace("a.csv", "a=600 -a b=16 c=600"),
            "--capacity",
            "1GiB,2GiB",
            "-o",
            self.out,
        ]

    def ran(self, *words: object) -> list[bool]:
        return [row["replay_seconds"] is not None for row in self.json("sweep", *self.words, *words, "--resume")]

    def test_a_file_gives_back_every_row_whole(self) -> None:
        broken = self.write("broken.csv", "op,id,size\nfree,a,\n")
        for flags in ([], ["gen:scan+gen:scan", "--machine", "h100-cxl", "--vary", "memory.cxl.latency=1us,2us"]):
            rows = self.rows(broken, *self.words, *flags)
            again = self.folder / "again.csv"
            self.assertEqual(self.rows(self.out, "-o", again, command="merge"), rows)
            self.assertEqual(again.read_bytes(), self.out.read_bytes())
        self.assertEqual({row["vary.memory.cxl.latency"] for row in table_of(self.out)}, {"1us", "2us"})

    def test_names_stay_text(self) -> None:
        names = ["=cmd|' calc'!A0.csv", '+a,"b".csv', "@x;y.csv", "two\nlines.csv", "'=quoted.csv", "記録.csv"]
        self.addCleanup(os.chdir, Path.cwd())
        os.chdir(self.folder)
        for name in names:
            self.trace(name, "a=1")
        self.mapsim("sweep", *names, "-o", self.out)
        table = table_of(self.out)
        self.assertEqual([row["trace"] for row in table], [f"'{name}" if name[0] in "=+@'" else name for name in names])
        self.assertFalse([cell for row in table for cell in row.values() if cell.startswith(("=", "+", "-", "@"))])
        self.assertEqual([row["trace"] for row in self.rows(self.out, command="merge")], names)

    def test_resume_after_a_cut_anywhere(self) -> None:
        self.mapsim("sweep", *self.words)
        whole = self.out.read_bytes()
        header, first, second = (len(line) for line in whole.splitlines(keepends=True))
        for size in [0, *range(header, len(whole), 61), header + first - 2, len(whole) - 2, len(whole) - 1]:
            self.out.write_bytes(whole[:size])
            self.assertEqual(self.ran(), [size < header + first - 1, size < header + first + second - 1], size)
            self.assertEqual(self.out.read_bytes(), whole)

    def test_resume_adds_cases_and_reruns_a_changed_trace(self) -> None:
        self.assertEqual(self.ran(), [True, True])
        self.assertEqual(self.ran("--allocator", "bfc", "--allocator", "recorded"), [True, True, False, False])
        self.assertEqual([row["case"] for row in table_of(self.out)], ["0", "1", "2", "3"])
        before = self.out.read_bytes()
        self.refused(["sweep", *self.words, "--resume"], "2 cases that this sweep lacks")
        self.assertEqual(self.out.read_bytes(), before)
        self.trace("a.csv", "a=1")
        self.assertEqual(self.ran("--allocator", "bfc", "--allocator", "recorded"), [True] * 4)

    def test_resume_refuses_a_changed_machine_and_a_file_of_another_kind(self) -> None:
        machine = self.write("m.toml", 'extends = "h100"\n')
        self.ran("--machine", machine)
        machine.write_text('extends = "h200"\n')
        self.refused(["sweep", *self.words, "--machine", machine, "--resume"], "machine files")
        self.out.write_text("name,price\napple,3\n")
        self.refused(["sweep", *self.words, "--resume"], "results.csv", "line 1")
        self.assertEqual(self.out.read_text(), "name,price\napple,3\n")

    def test_rows_of_a_changed_trace_are_not_compared(self) -> None:
        self.mapsim("sweep", *self.words, "--allocator", "torch")
        self.mapsim("sweep", self.trace("a.csv", "a=1"), *self.words[1:], "--allocator", "tlsf")
        words = [f"{self.out}.old", self.out, "--baseline", "torch"]
        self.assertIn("traces that differ", self.mapsim("merge", *words).stderr)
        rows = self.rows(*words, command="merge")
        self.assertEqual([row["baseline"] for row in rows if row["allocator"] == "tlsf"], [None, None])

    def test_without_resume_the_earlier_file_is_kept(self) -> None:
        self.out.write_text("hours of work")
        self.assertIn("results.csv.old", self.mapsim("sweep", *self.words, "--force").stderr)
        first = self.out.read_text()
        self.assertIn("results.csv.old2", self.mapsim("sweep", *self.words, "--allocator", "bfc").stderr)
        self.assertEqual([Path(f"{self.out}{end}").read_text() for end in (".old", ".old2")], ["hours of work", first])

    def test_sweeps_that_start_together_lose_no_row(self) -> None:
        """One is refused, or it comes late and sets the other's file aside."""
        for pair in range(20):
            out = self.folder / f"pair{pair}.csv"
            jobs = {
                allocator: subprocess.Popen(
                    [COMMAND, "sweep", "gen:scan", "--seeds", "8", "--allocator", allocator, "-o", out],
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    text=True,
                )
                for allocator in ("tlsf", "slab")
            }
            said = {allocator: job.communicate()[1] for allocator, job in jobs.items()}
            done = [allocator for allocator, job in jobs.items() if job.returncode == 0]
            stored = [row["allocator"] for path in self.folder.glob(f"{out.name}*") for row in table_of(path)]
            self.assertEqual(sorted(stored), sorted(done * 8))
            self.assertTrue(done)
            for allocator in jobs.keys() - {*done}:
                self.assertIn("another sweep", said[allocator])

    def test_no_command_takes_the_results_that_another_is_writing(self) -> None:
        """Each holder waits for its input, a pipe, once it has the lock."""
        self.mapsim("sweep", *self.words)
        os.mkfifo(pipe := self.folder / "pipe")
        survey: list[object] = ["survey", "--manager", "scatter", "--test", "graph", "--graph", pipe]
        holders: list[tuple[list[object], str]] = [
            (["sweep", pipe], "a.csv.gz"),
            (["sweep", pipe], "b.csv"),
            (["merge", pipe], "c.csv"),
            (survey, "d.csv"),
        ]
        for words, name in holders:
            out = self.folder / name
            with subprocess.Popen([str(word) for word in (COMMAND, *words, "-o", out)]) as job, pipe.open("w"):
                try:
                    for rival in (["sweep", "gen:scan"], ["merge", self.out], ["survey"]):
                        self.refused([*rival, "-o", out, "--force"], "is writing it")
                finally:
                    job.kill()

    def test_resume_reruns_a_trace_whose_kernels_only_overlap_differently(self) -> None:
        found = []
        for name in ("kernels-overlap.json", "kernels-serial.json", "kernels-serial.json"):
            trace = self.write("profile.json", (FAULTS / name).read_bytes())
            [row] = self.json("sweep", trace, "--machine", "h100", "-o", self.out, "--resume")
            found.append((round(row["seconds"]), row["replay_seconds"] is not None))
        self.assertEqual(found, [(1, True), (2, True), (2, False)])

    def test_merge_warns_of_a_change_that_the_checksum_misses(self) -> None:
        for name, allocator in (("kernels-overlap.json", "torch"), ("kernels-serial.json", "tlsf")):
            trace = self.write("profile.json", (FAULTS / name).read_bytes())
            self.mapsim("sweep", trace, "--allocator", allocator, "-o", self.out)
        self.assertIn("changed between", self.mapsim("merge", self.out, f"{self.out}.old").stderr)

    def test_merge_warns_of_one_case_with_two_inputs(self) -> None:
        for name in ("kernels-overlap.json", "kernels-serial.json"):
            self.mapsim("sweep", self.write("profile.json", (FAULTS / name).read_bytes()), "-o", self.out)
        self.assertIn("one case with different inputs", self.mapsim("merge", self.out, f"{self.out}.old").stderr)

    def test_no_results_are_replaced_without_a_copy(self) -> None:
        def kept(out: Path) -> list[list[str]]:
            files = sorted(self.folder.glob(f"{out.name}.old*"))
            return [[row["allocator"] for row in self.json("merge", path)] for path in files]

        for out in (self.out, self.folder / "packed.csv.gz"):
            for allocator in ("tlsf", "bfc", "bfc", "bfc", "slab"):
                self.mapsim("sweep", "gen:scan", "--allocator", allocator, "-o", out)
            self.assertEqual(kept(out), [["tlsf"], ["bfc"]])
        self.mapsim("merge", f"{self.out}.old", "-o", self.out)
        self.assertEqual(kept(self.out), [["tlsf"], ["bfc"], ["slab"]])
        self.write(self.out.name, self.out.read_text().replace("\n", ",mine\n"))
        done = self.mapsim("sweep", "gen:scan", "--allocator", "tlsf", "-o", self.out, "--resume")
        self.assertIn(".old4", done.stderr)
        self.assertIn(",mine", Path(f"{self.out}.old4").read_text())

    def test_resume_sees_names_and_what_a_machine_s_figures_leave_out(self) -> None:
        """Rules of access go by names, and a GPU's model says whose durations a trace has."""
        machine = self.write("m.toml", 'extends = "h100"\n[[processor]]\nname = "gpu"\nmodel = "one"\n')
        self.assertEqual([self.ran("--machine", machine) for _ in range(2)], [[True] * 2, [False] * 2])
        machine.write_text(machine.read_text().replace("one", "two"))
        self.assertEqual(self.ran("--machine", machine), [True] * 2)
        self.trace("a.csv", "x=600 -x b=16 c=600")
        self.assertEqual(self.ran("--machine", machine), [True] * 2)

    def test_resume_trusts_no_row_without_a_digest(self) -> None:
        self.mapsim("sweep", *self.words)
        self.out.write_text(self.out.read_text().replace(",digest,", ",unknown,"))
        self.assertIn("another release", self.mapsim("sweep", *self.words, "--resume").stderr)
        self.assertEqual(self.ran(), [False, False])

    def test_the_rows_of_an_unreadable_trace_are_kept_but_not_used(self) -> None:
        other = self.trace("b.csv", "a=1")
        self.ran(other)
        before = self.out.read_bytes()
        other.write_text("op,id,size\nfree,a,\n")
        rows = self.json("sweep", *self.words, other, "--resume")
        self.assertEqual([row["peak_reserved"] is None for row in rows], [False, False, True, True])
        self.assertEqual(self.out.read_bytes(), before)

    def test_thousands_separators(self) -> None:
        """A price of 27,125 is as ambiguous as 1,024 events are, until the rest of its row is seen."""
        trace = self.write("many.csv", "op,id,size\n" + "alloc,a,1 MiB\nfree,a,\n" * 512)
        rows = self.rows(trace, "gen:scan", "--machine", "h100", "--capacity", "2GiB", "-o", self.out)
        table = table_of(self.out)
        for row, stored, price in zip(rows, table, (27125.5, 27125), strict=True):
            row["price"], stored["price"] = price, str(price)
        for group, point in [(",", "."), (".", ","), (" ", ","), ("\u202f", ","), ("\u2019", "."), ("'", ".")]:
            text = io.StringIO()
            writer = csv.writer(text)
            writer.writerow(table[0])
            for stored in table:
                numbers = {key: cell for key, cell in stored.items() if cell.replace(".", "", 1).isdigit()}
                grouped = {key: f"{float(cell) if '.' in cell else int(cell):,}" for key, cell in numbers.items()}
                local = {key: cell.translate({44: group, 46: point}) for key, cell in grouped.items()}
                writer.writerow((stored | local).values())
            self.assertEqual(self.rows(self.write("saved.csv", text.getvalue()), command="merge"), rows, group)
        for cell, cause in [
            ('"2,14,7"', "is not a number"),
            ("2147.5", "is not a whole number"),
            ("lots", "not a number"),
        ]:
            done = self.mapsim(
                "merge", self.write("bad.csv", self.out.read_text().replace("2147483648", cell)), status=2
            )
            self.assertRegex(done.stderr, f"line 2: capacity: .*{cause}")
            self.assertNotIn("rounded", done.stderr)

    def test_a_file_that_a_spreadsheet_saved(self) -> None:
        rows = self.rows(*self.words)
        text = io.StringIO()
        writer = csv.writer(text, delimiter=";")
        table = table_of(self.out)
        writer.writerow(["", *reversed(table[0])])
        for number, row in enumerate(reversed(table)):
            row |= {"fragmentation": row["fragmentation"].replace(".", ","), "from_recorded_start": "FALSE"}
            writer.writerow([number, *reversed((row | {"capacity": row["capacity"] + ".0"}).values())])
        self.assertEqual(self.rows(self.write("saved.csv", text.getvalue().encode("utf-16")), command="merge"), rows)
        rounded = self.write("rounded.csv", self.out.read_text().replace("1073741824", "1.07E+09"))
        self.refused(["merge", rounded], "line 2", "capacity", "rounded")

    def test_version_1_opens(self) -> None:
        fits, full, failed = self.rows(V1, command="merge")
        self.assertEqual(
            (fits["version"], fits["peak_reserved"], fits["memories"]["hbm"]["peak"]), ("0.1.0", 64 << 20, 64 << 20)
        )
        self.assertEqual((full["oom"], full["setup"]["capacity"]), ({"event": 0, "size": 64 << 20}, "0.5x"))
        self.assertEqual((failed["trace"], failed["peak_reserved"]), ("=broken.csv", None))
        self.assertIn("line 2", failed["error"])
