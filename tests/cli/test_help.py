"""Help, the version, completion in real shells, and "did you mean"."""

import os
import pty
import re
import select
import shlex
import shutil
import subprocess
import unittest

from tests.support.harness import COMMAND, ROOT, CommandTest

# What is typed, and what one press of Tab makes of it.
LINES = {
    "repl": "replay",
    "replay x --alloc": "replay x --allocator",
    "replay x --allocator bes": "replay x --allocator best-fit",
    "replay x --allocator=torch,expandable_s\tT": "replay x --allocator=torch,expandable_segments:True",
    "replay gen:scan,order:saw": "replay gen:scan,order:sawtooth",
    "replay x --machine gh": "replay x --machine gh200",
    "check migration:hot": "check migration:hotness",
    "info my-tr": "info my-trace.csv",
}


class HelpTest(CommandTest):
    def offered(self, line: str) -> list[str]:
        return self.mapsim("completion", "bash", "--", *line.split(" ")).stdout.split()

    def test_every_command_has_an_example_with_its_own_flags(self) -> None:
        self.assertGreater(len(self.commands()), 8)
        for command in self.commands():
            text = self.mapsim(command, "--help").stdout
            example = shlex.split(text.split("\nExample: ")[1])
            self.assertEqual(example[:2], ["mapsim", command])
            flags = {word.split("=")[0] for word in example[: [*example, "--"].index("--")] if word.startswith("--")}
            self.assertLessEqual(flags, set(self.offered(f"{command} --")))

    def test_the_version_is_the_projects(self) -> None:
        version = re.findall(r"project\(mapsim VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
        self.assertEqual(self.mapsim("--version").stdout, f"mapsim {version}\n")

    def test_every_kind_of_name_gets_a_suggestion(self) -> None:
        machine = "replay gen:scan --machine h100"
        for line, meant in {
            "rpelay": "'replay'",
            "help valdate": "'validate'",
            "--verison": "'--version'",
            "replay x --capacty=1g": "'--capacity'",
            "replay x --alloc torch": "'--allocator'",
            "replay x --addresses faling": "'falling'",
            "replay x --allocator Best_Fit": "'best-fit'",
            "replay x --allocator rmm": "'rmm-arena' or 'rmm-binning' or 'rmm-pool'",
            "replay x --allocator torch,max_split_size:20": "'max_split_size_mb'",
            "replay x --allocator torch,expandable_segments:Ture": "'True'",
            "replay gen:transfomer": "'transformer'",
            "replay gen:scan,order:sawtoth": "'sawtooth'",
            "replay x --machine h100cxl": "'h100-cxl'",
            f"{machine} --placement interleaved": "'interleave'",
            f"{machine} --mapping promot": "'promote'",
            f"{machine} --migration beladi": "'belady'",
            f"{machine} --set memory.hbm.capacty=1GiB": "'capacity'",
            f"{machine} --set memory.hmb.capacity=1GiB": "'memory.hbm'",
            f"{machine} --set memroy.hbm.capacity=1GiB": "'memory.hbm'",
            "list worklods": "'workloads'",
            "completion bsah": "'bash'",
        }.items():
            self.refused([*line.split()], f"(did you mean {meant}?)")
        for name in ("jemalloc", "x", "", "x" * 10_000):
            self.assertNotIn("did you mean", self.mapsim("list", name, status=2).stderr)

    def test_completion_knows_what_is_registered(self) -> None:
        listed = {kind: [item["name"] for item in items] for kind, items in self.json("list").items()}
        self.assertEqual(set(self.offered("")), {*self.commands(), "help", "--help", "--version"})
        self.assertEqual(self.offered("list "), sorted(listed))
        for kind in ("allocator", "placement", "mapping", "migration", "machine"):
            self.assertEqual(self.offered(f"replay x --{kind} "), listed[kind + "s"])
        self.assertEqual(self.offered("generate "), listed["workloads"])
        self.assertEqual(self.offered("replay --machine h100 --set memory.hbm.cap"), ["memory.hbm.capacity="])
        self.assertEqual(self.offered("sweep --allocator best-fit --vary "), ["chunk="])
        self.assertEqual(self.offered("advise x --try "), listed["allocators"])
        self.assertEqual(self.offered("sweep --allocator al"), ["all"])
        for words in ("--allocator=torch", "x", "--allocator recorded", "--allocator all"):
            self.assertEqual(self.offered(f"sweep {words} --vary max_sp"), ["max_split_size_mb="])
        self.assertEqual(self.offered("sweep gen:scan --vary pass"), ["passes="])
        self.assertEqual(self.offered("sweep suite:v1/dl"), ["suite:v1/dlrm"])
        self.assertEqual(self.offered("info --device "), ["cpu"])
        for line in ("replay ", "replay --log ", "nothing --", "capture -- --", "check nothing,", "check torch,[,:"):
            self.assertEqual(self.offered(line), [])

    def types_in(self, shell: list[str], setup: str) -> None:
        """On a terminal. Control-A and `echo` then show what the line has become."""
        self.write("my-trace.csv", "")
        environment = {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}", "HOME": str(self.folder), "TERM": "vt100"}
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        process = subprocess.Popen(
            ["setsid", "-c", *shell], stdin=theirs, stdout=theirs, stderr=theirs, cwd=self.folder, env=environment
        )
        os.close(theirs)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)

        def answer(keys: str) -> str:
            os.write(ours, f"{keys}\x01echo Z''Z \x05 Z''Z\n".encode())
            seen = b""
            while not (found := re.search(rb"ZZ (.*) ZZ", seen)):
                self.assertTrue(select.select([ours], [], [], 60)[0], seen)
                seen += os.read(ours, 4096)
            return found[1].decode()

        answer(f"ready ZZ; {setup}; true")
        for typed, completed in LINES.items():
            self.assertEqual(answer(f"mapsim {typed}\t"), f"mapsim {completed}")

    def test_bash(self) -> None:
        self.types_in(["bash", "--norc", "-i"], "source <(mapsim completion bash)")

    @unittest.skipUnless(shutil.which("zsh"), "zsh is not installed: its completion is not tried")
    def test_zsh(self) -> None:
        self.types_in(["zsh", "-f", "-i"], "autoload compinit; compinit -uD; source <(mapsim completion zsh)")

    @unittest.skipUnless(shutil.which("fish"), "fish is not installed: its completion is not tried")
    def test_fish(self) -> None:
        self.write("my-trace.csv", "")
        for typed, completed in LINES.items():
            line = typed.replace("expandable_s\t", "expandable_segments:")
            script = f"set PATH {COMMAND.parent} $PATH; mapsim completion fish | source; complete -C 'mapsim {line}'"
            done = subprocess.run(
                ["fish", "-N", "-c", script], cwd=self.folder, capture_output=True, text=True, check=True
            )
            self.assertEqual(done.stdout.split(), completed.split()[-1:])
