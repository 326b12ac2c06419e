"""Runs jobs under `mapsim capture`, on the stand-in driver and frameworks."""

import os
import subprocess
import sys
import unittest
from pathlib import Path

from tests.support.harness import BUILD, COMMAND, ROOT, CommandTest

STAND_INS = BUILD / "tests/plain"
JOB = STAND_INS / "job"
FRAMEWORKS = ROOT / "tests/capture/frameworks"
needs_toolkit = unittest.skipUnless(JOB.exists(), "built without the CUDA Toolkit: no recorder and no stand-in driver")


def environment(**more: object) -> dict[str, str]:
    """Without any rank or Python path of the machine's own."""
    kept = {key: value for key, value in os.environ.items() if not key.endswith(("RANK", "PROCID", "PYTHONPATH"))}
    return {**kept, "PYTHONDONTWRITEBYTECODE": "1", **{key: str(value) for key, value in more.items()}}


class CaptureTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.trace = self.folder / "run.mtrace"

    def words(self, *command: object, flags: tuple[object, ...] = ()) -> list[str]:
        return [str(word) for word in (COMMAND, "capture", "-o", self.trace, *flags, "--", *command)]

    def capture(
        self, *command: object, flags: tuple[object, ...] = (), status: int = 0, **variables: object
    ) -> "subprocess.CompletedProcess[str]":
        words = self.words(*command, flags=flags)
        done = subprocess.run(
            words, env=environment(**variables), capture_output=True, text=True, timeout=600, check=False
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def python(self, script: str, flags: tuple[object, ...] = (), status: int = 0, driver: bool = False) -> str:
        """Returns what was said on standard error."""
        more = {"STAND_IN_DRIVER": 1, "LD_LIBRARY_PATH": STAND_INS} if driver else {}
        path = self.write("script.py", script)
        return self.capture(sys.executable, path, flags=flags, status=status, PYTHONPATH=FRAMEWORKS, **more).stderr

    def rows(self, trace: Path | None = None) -> list[list[str]]:
        """What dump.cpp prints: each thing, and for an event also its thread and time."""
        done = subprocess.run(
            [BUILD / "tests/dump_trace", trace or self.trace], capture_output=True, encoding="utf-8", check=True
        )
        return [line.split("\t") for line in done.stdout.splitlines()]

    def lines(self, trace: Path | None = None) -> list[str]:
        return [row[0].strip() for row in self.rows(trace)]

    def notes(self) -> str:
        return " ".join(self.json("info", self.trace)["notes"])
