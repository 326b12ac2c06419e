"""Runs the built command, the oracle and the corpus for the tests that use mapsim as a user would."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MAPSIM_BUILD", ROOT / "build"))
COMMAND = BUILD / "mapsim"
MIB = 1 << 20

CORPUS = Path(os.environ.get("MAPSIM_CORPUS", ""))
needs_corpus = unittest.skipUnless(os.environ.get("MAPSIM_CORPUS"), "MAPSIM_CORPUS is not set: no real recordings")
needs_oracle = unittest.skipUnless(os.environ.get("MAPSIM_ORACLE"), "MAPSIM_ORACLE is not set: no real allocator")


def oracle(trace: Path, conf: str = "", capacity: int | None = None, history: bool = False) -> Any:
    """What PyTorch's own allocator makes of a CSV trace. MAPSIM_ORACLE names its script, or the folder."""
    script = Path(os.environ["MAPSIM_ORACLE"])
    environment = {key: value for key, value in os.environ.items() if not key.endswith("ALLOC_CONF")}
    if conf:
        environment["PYTORCH_CUDA_ALLOC_CONF"] = conf
    if capacity is not None:
        environment["ORACLE_CAPACITY"] = str(capacity)
    words = [str(script / "oracle" if script.is_dir() else script), str(trace), *(["history"] if history else [])]
    return json.loads(subprocess.run(words, env=environment, capture_output=True, check=True).stdout)


class CommandTest(unittest.TestCase):
    """Gives each test a folder of its own."""

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def mapsim(self, *words: object, status: int | None = 0) -> "subprocess.CompletedProcess[str]":
        command = [str(COMMAND), *map(str, words)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=False)
        self.assertIn(done.returncode, (0, 1, 2) if status is None else (status,), done.stdout + done.stderr)
        self.assertNotIn("Sanitizer", done.stderr)
        self.assertNotIn("runtime error", done.stderr)
        return done

    def json(self, *words: object, status: int = 0) -> Any:
        return json.loads(self.mapsim(*words, "--json", status=status).stdout)

    def figures(self, trace: Path, *words: object) -> dict[str, Any]:
        """A replay's result, without what depends on the file's name or the clock."""
        result = self.json("replay", trace, *words)
        return {key: result[key] for key in result.keys() - {"trace", "load_seconds", "replay_seconds", "notes"}}

    def refused(self, words: list[object], *fragments: str) -> None:
        done = self.mapsim(*words, status=2)
        self.assertEqual(done.stdout, "")
        for fragment in fragments:
            self.assertIn(fragment, done.stderr)
