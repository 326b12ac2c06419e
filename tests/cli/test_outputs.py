"""What a command does with the file that is there, and what it leaves behind when it is stopped."""

import fcntl
import functools
import gzip
import os
import resource
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path

from tests.support.harness import COMMAND, FAULTS, ROOT, CommandTest, default_signals

CAPTURE = ROOT / "tests/analysis/recordings/torch-tight.mtrace"
SNAPSHOT = FAULTS / "gc-sawtooth.pickle"
TRACE = "op,id,size\nalloc,a,1 MiB\nkernel,k,\nread,a,\nalloc,b,3 MiB\nfree,a,\n"
SURVEY = ["survey", "--manager", "scatter", "--test", "thread", "--size", "16", "--threads", "32", "--rounds", "1"]


def close_all(streams: list[int]) -> None:
    for stream in streams:
        os.close(stream)


class OutputTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.trace = self.write("input.csv", TRACE)

    def names(self, folder: Path | None = None) -> list[str]:
        return sorted(path.name for path in (folder or self.folder).iterdir())


class KindsTest(OutputTest):
    def writers(self) -> list[tuple[str, str, list[object]]]:
        """The kind, a name that suits it, and a command that takes the name last."""
        rows = self.folder / "rows.csv"
        self.mapsim("sweep", self.trace, "-o", rows)
        on_machine: list[object] = ["replay", self.trace, "--machine", "h100"]
        return [
            ("csv", "out.csv", ["convert", self.trace]),
            ("mtrace", "out.mtrace", ["generate", "scan", "-o"]),
            ("mtrace", "out.mtrace", ["convert", CAPTURE]),
            ("snapshot", "out.pickle", ["convert", SNAPSHOT]),
            ("chrome", "out.json", ["convert", self.trace]),
            ("timeline", "out.json", ["convert", "--machine", "h100", self.trace]),
            ("timeline", "out.json", [*on_machine, "--timeline"]),
            ("occupancy", "out.csv", [*on_machine, "--timeline"]),
            ("pages", "out.csv", [*on_machine, "--pages"]),
            ("log", "out.csv", ["replay", self.trace, "--log"]),
            ("parts", "out.csv", ["replay", self.trace, "--parts-log"]),
            ("plan", "out.csv", ["plan", self.trace, "-o"]),
            ("report", "out.html", ["report", self.trace, "--no-advice", "-o"]),
            ("sweep", "out.csv", ["sweep", self.trace, "-o"]),
            ("sweep", "out.csv.gz", ["sweep", self.trace, "-o"]),
            ("sweep", "out.csv", ["merge", rows, "-o"]),
            ("survey", "out.csv", [*SURVEY, "-o"]),
        ]

    def test_each_command_replaces_its_own_kind_and_no_other(self) -> None:
        files = [
            ("recording", SNAPSHOT.read_bytes()),
            ("recording", gzip.compress(SNAPSHOT.read_bytes())),
            ("recording", CAPTURE.read_bytes()),
            ("recording", (FAULTS / "kernels-serial.json").read_bytes()),
            ("page", b"<!DOCTYPE html>\n<html><script>const local_files = [{'base64': 'gAQ='}]</script></html>"),
            ("lifetimes", b"id,lower,upper,size\na,0,1,8\n"),
            ("csv", b"op,id,address,size\nalloc,a,4096,512\n"),
            ("machine", (FAULTS / "node8.toml").read_bytes()),
            ("notes", b"hours of work"),
            ("damaged", CAPTURE.read_bytes()[:40]),
        ]
        writers = self.writers()
        for kind, name, words in writers:
            self.mapsim(*words, self.write(name, ""))
            files.append((kind, (self.folder / name).read_bytes()))
        for kind, name, words in writers:
            for other, content in files:
                with self.subTest(command=words, over=other):
                    path = self.write(name, content)
                    if other == kind:
                        self.mapsim(*words, path)
                    else:
                        self.refused([*words, path], f"{name}: it holds", "--force")
                        self.assertTrue(path.read_bytes() == content)
            self.mapsim(*words, self.write(name, SNAPSHOT.read_bytes()), "--force")
            self.assertFalse((self.folder / name).read_bytes() == SNAPSHOT.read_bytes())
        self.assertFalse([name for name in self.names() if name.startswith(".")])

    def test_the_message_names_both_kinds(self) -> None:
        self.mapsim("sweep", self.trace, "-o", rows := self.folder / "rows.csv")
        self.refused([*SURVEY, "-o", rows], "it holds a sweep's results, and would be replaced by a survey's results")
        copy = self.write("b.pickle", SNAPSHOT.read_bytes())
        self.refused(["report", SNAPSHOT, "-o", copy], "it holds a recording, and would be replaced by a report")

    def test_a_refusal_comes_before_the_work(self) -> None:
        """The trace is a pipe that nobody writes, and each job would print."""
        os.mkfifo(pipe := self.folder / "pipe")
        kept = self.write("kept.mtrace", "mine")
        table = self.write("kept.csv", "mine")
        commands: list[list[object]] = [
            ["convert", pipe, kept],
            ["report", pipe, "-o", kept],
            ["plan", pipe, "-o", kept],
            ["replay", pipe, "--log", kept],
            ["merge", pipe, "-o", table],
            ["sweep", pipe, "-o", table],
            ["check", "best-fit", "-o", table],
            ["calibrate", "-o", kept],
            ["capture", "-o", kept, "--", "echo", "ran"],
            ["run", "-o", kept, "--", "echo", "ran"],
        ]
        for words in commands:
            self.refused(words, "--force")
        self.assertEqual((kept.read_text(), table.read_text()), ("mine", "mine"))

    def test_force_never_overwrites_an_input(self) -> None:
        (job := self.folder / "job").mkdir()
        rank = self.write("job/rank0.csv", TRACE)
        (linked := self.folder / "linked.csv").mkdir()
        (linked / "rank0.csv").symlink_to(rank)
        machine = self.write("machine.csv", 'extends = "h100"\n')
        self.mapsim("sweep", self.trace, "-o", rows := self.folder / "rows.csv")
        commands: list[list[object]] = [
            ["convert", self.trace, self.trace],
            ["convert", job, linked],
            ["report", job, "-o", rank],
            ["report", self.trace, "--machine", machine, "-o", machine],
            ["plan", self.trace, "-o", self.trace],
            ["replay", self.trace, "--log", self.trace],
            ["sweep", job, "-o", rank],
            ["merge", rows, "-o", rows],
            ["run", "-o", self.trace, "--", "cat", self.trace],
        ]
        for command, *words in commands:
            self.refused([command, "--force", *words], "never overwritten")
        self.assertEqual((self.trace.read_text(), rank.read_text()), (TRACE, TRACE))

    def test_a_link_is_judged_and_written_by_its_target(self) -> None:
        (link := self.folder / "link.csv").symlink_to("target")
        self.mapsim("sweep", self.trace, "-o", link)
        self.assertTrue(link.is_symlink() and (self.folder / "target").read_text().startswith("case,trace"))
        self.refused(["plan", self.trace, "-o", link], "a sweep's results")

    def test_a_file_that_came_during_the_work_is_kept(self) -> None:
        os.mkfifo(pipe := self.folder / "pipe")
        page = self.folder / "page.html"
        with subprocess.Popen([COMMAND, "report", pipe, "-o", page], stderr=subprocess.DEVNULL) as job:
            with pipe.open("w") as trace:
                page.write_text("mine")
                trace.write(TRACE)
            self.assertEqual((job.wait(), page.read_text()), (2, "mine"))


class JobFolderTest(OutputTest):
    def job(self, name: str, ranks: int, size: int) -> Path:
        (self.folder / name).mkdir()
        for rank in range(ranks):
            self.write(f"{name}/rank{rank}.csv", f"op,id,size\nalloc,a,{size}\n")
        return self.folder / name

    def sizes(self, job: Path) -> list[int]:
        return [rank["peak_requested"] for rank in self.json("info", job)["ranks"]]

    def test_a_smaller_job_moves_the_earlier_one_aside(self) -> None:
        four, two = self.job("four", 4, 400), self.job("two", 2, 200)
        for extension in ("mtrace", "csv", "pickle", "json"):
            out = self.folder / f"out.{extension}"
            self.mapsim("convert", four, out)
            self.write(f"{out.name}/notes.txt", "mine")
            self.assertIn(f"{out.name}.old", self.mapsim("convert", two, out).stderr)
            self.assertEqual(self.names(out), ["notes.txt", f"rank0.{extension}", f"rank1.{extension}"])
            self.assertEqual((self.sizes(out), self.sizes(Path(f"{out}.old"))), ([200] * 2, [400] * 4))
            self.assertEqual(self.mapsim("convert", four, out).stderr, "")
            self.assertEqual(self.sizes(out), [400] * 4)

    def test_a_recording_in_the_folder_is_refused_or_moved(self) -> None:
        two, out = self.job("two", 2, 200), self.folder / "out.pickle"
        out.mkdir()
        for name in ("rank1.pickle", "rank7.pickle"):
            kept = self.write(f"out.pickle/{name}", SNAPSHOT.read_bytes())
            self.refused(["convert", two, out], name, "a recording", "--force")
            self.assertEqual(self.names(out), [name])
            kept.rename(out / "rank7.pickle")
        self.mapsim("convert", two, out, "--force")
        self.assertEqual(self.sizes(out), [200] * 2)
        self.assertTrue((self.folder / "out.pickle.old/rank7.pickle").read_bytes() == SNAPSHOT.read_bytes())

    def test_a_bad_rank_leaves_the_earlier_job_whole(self) -> None:
        out = self.folder / "out.mtrace"
        self.mapsim("convert", self.job("four", 4, 400), out)
        bad = self.job("bad", 3, 300)
        self.write("bad/rank2.csv", "op,id,size\nfree,a,\n")
        self.refused(["convert", bad, out], "rank2.csv")
        self.assertEqual((self.sizes(out), len(self.names(out))), ([400] * 4, 4))
        self.refused(["convert", bad, f"{self.folder}/new.mtrace/"], "rank2.csv")
        self.assertFalse((self.folder / "new.mtrace").exists())

    def test_a_folder_that_another_job_is_written_to_is_refused(self) -> None:
        out = self.folder / "out.mtrace"
        out.mkdir()
        folder = os.open(out, os.O_RDONLY)
        self.addCleanup(os.close, folder)
        fcntl.flock(folder, fcntl.LOCK_EX)
        self.refused(["convert", self.job("two", 2, 200), out], "another command is writing")

    def test_a_simulated_failure_is_not_blamed_on_a_hidden_limit(self) -> None:
        """buddy rounds 600 MiB up to 1 GiB, which the card lacks."""
        trace, out = self.write("a.csv", "op,id,size\nalloc,a,600m\n"), self.folder / "a.mtrace"
        flags = ("--allocator", "buddy", "--capacity", "900MiB")
        self.mapsim("convert", trace, out, *flags)
        self.assertEqual(self.json("explain", out)["state"], self.json("explain", trace, *flags)["state"])


class EndingsTest(OutputTest):
    def run_after(self, prepare: Callable[[], object], *words: object) -> "subprocess.CompletedProcess[str]":
        command = [str(word) for word in (COMMAND, *words)]
        return subprocess.run(command, preexec_fn=prepare, capture_output=True, text=True, timeout=300, check=False)

    def test_closed_streams_put_nothing_in_a_file(self) -> None:
        """The cut trace gives a warning while the file is open."""
        self.mapsim("generate", "random,allocations:20000", "-o", whole := self.folder / "whole.mtrace")
        cut = self.write("cut.mtrace", whole.read_bytes()[:-100])
        commands: list[list[object]] = [["sweep", cut, "-o"], ["replay", cut, "--log"], ["convert", cut]]
        for words in commands:
            out = self.folder / f"{words[0]}.csv"
            self.assertIn("warning", self.mapsim(*words, out).stderr)
            expected = out.read_bytes()
            for closed in ([2], [0, 2], [1], [0, 1, 2]):
                out.unlink()
                done = self.run_after(functools.partial(close_all, closed), *words, out)
                self.assertEqual(done.returncode, 2 if 1 in closed else 0)
                self.assertTrue(out.read_bytes() == expected, (words, closed))

    def test_a_signal_leaves_nothing(self) -> None:
        """A command opens its trace, which is a pipe, only after its output."""
        os.mkfifo(pipe := self.folder / "pipe")
        out = self.folder / "out.csv"
        commands: list[list[object]] = [["convert", pipe], ["replay", pipe, "--log"], ["merge", pipe, "-o"]]
        for words in commands:
            for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                command = [str(word) for word in (COMMAND, *words, out)]
                with (
                    subprocess.Popen(command, preexec_fn=default_signals) as job,  # noqa: PLW1509
                    pipe.open("w"),
                ):
                    job.send_signal(stop)
                    self.assertEqual(job.wait(), -stop)
                self.assertEqual(self.names(), ["input.csv", "pipe"])

    def test_a_signal_that_is_ignored_stays_so(self) -> None:
        os.mkfifo(pipe := self.folder / "pipe")
        command = ["nohup", str(COMMAND), "convert", str(pipe), str(self.folder / "out.csv")]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
            with pipe.open("w") as trace:
                job.send_signal(signal.SIGHUP)
                trace.write(TRACE)
            self.assertEqual(job.wait(), 0)

    def test_a_limit_on_the_size_of_files_is_a_plain_failure(self) -> None:
        def limit() -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        commands: list[list[object]] = [["generate", "random", "-o"], [*SURVEY, "-o"], ["sweep", self.trace, "-o"]]
        for words in commands:
            done = self.run_after(limit, *words, self.folder / "out.csv")
            self.assertEqual(done.returncode, 2)
            self.assertIn("ulimit -f", done.stderr)
            self.assertEqual(self.names(), ["input.csv"])
